// What the console's cookie holds. It is always a session, and never a key: a browser sends a cookie to every port of
// a host, and a key would outlast signing out.

import { type Call, checkRole } from "../../api/operation.js";
import { ROLES } from "../../core/model/caller.js";
import { SYSTEM_WORKSPACE } from "../../core/model/entity.js";
import { ignoring } from "../../lib/errors.js";
import { credentialsIn, hashToken, isSessionToken, tokenSource } from "./directory.js";
import { openSession } from "./sessions.js";

type BrowserCall = Call<"accounts" | "catalogue" | "commit" | "perform" | "store">;

/** The session for whoever holds this token: itself, or a new one that stands for the key. */
export async function openBrowserSession(call: BrowserCall, token: string): Promise<string> {
  const { caller } = await call.accounts.credentials.identify(token);
  checkRole(caller, ROLES, false);
  call.accounts.rates.countRequest(caller, "POST");
  if (isSessionToken(token)) return token;
  const id = call.ambient.newId("ses");
  const opened = tokenSource(call, "session")(id);
  const session = { id, workspace_id: caller.workspace_id, member_id: caller.member.id, key_hash: hashToken(token) };
  // It conflicts only if another request has just cleared away the same expired session.
  while (await call.commit({ workspace_id: SYSTEM_WORKSPACE, ...(await openSession(call, opened, session)) }));
  return opened;
}

/** Ends the session, if it has not ended. A key that it stood for goes on working. */
export async function endBrowserSession(call: BrowserCall, token: string): Promise<void> {
  const credential = await credentialsIn(call.store).get(hashToken(token));
  if (credential?.body.kind !== "session") return;
  const identity = await call.accounts.credentials.identify(token).catch(ignoring("unauthorized"));
  if (identity?.caller.proof?.kind === "session")
    await call.perform(identity.caller, { name: "auth.logout", input: {} });
  else await call.commit({ workspace_id: SYSTEM_WORKSPACE, remove: [credential] });
}
