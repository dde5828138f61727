// A sign-in to an MCP server that uses OAuth, as far as runs know of it.

import { OnceoverError } from "../../lib/errors.js";
import type { FactKey } from "./fact.js";
import type { RunRecord } from "./run.js";

declare module "./fact.js" {
  interface FactTypes {
    "sign_in.required": { data: { server: string; cause: string } };
    "sign_in.completed": { data: { server: string } };
  }
}

/** The kinds of entity for a sign-in, and for one that a member has begun. */
export const SIGN_IN = "sign_in";
export const SIGN_IN_START = "sign_in_start";

/** Names the workspace's sign-in to a server, or else a member's own. */
export const signInId = (server: string, memberId?: string) => `${server}/${memberId ?? ""}`;

/** Listed under the id of the sign-in that a run waits for, so that whoever signs in can wake the run. */
export const SIGN_IN_WAIT = "sign_in_wait";

export interface SignInWait {
  run_id: string;
  key: FactKey<"sign_in.completed">;
}

/** The code of a refused outcome whose call did not run, and can be sent after a sign-in. */
export const SIGN_IN_REQUIRED = "sign_in_required";

type SignInNeeded = OnceoverError & { details: { server: string; sign_in: "workspace" | "member" } };

export function signInNeeded(server: string, isPerMember: boolean, what = "a sign-in"): OnceoverError {
  const whose = isPerMember ? " from each member who uses it" : "";
  const fix = `Sign in from the console's settings, or with: onceover mcp login ${server}`;
  const details = { server, sign_in: isPerMember ? "member" : "workspace" };
  return new OnceoverError("tool_unavailable", `The MCP server "${server}" needs ${what}${whose}. ${fix}`, details);
}

export function needsSignIn(error: unknown): error is SignInNeeded {
  return error instanceof OnceoverError && error.code === "tool_unavailable" && "sign_in" in error.details;
}

/** The member whose own credentials a run may use: one who started it as themselves. */
export function memberOf({ started_by, actor, acts_for }: RunRecord): string | undefined {
  return started_by === actor.id && !acts_for ? started_by : undefined;
}
