import { z } from "zod";
import { type Account, newPasswordSchema, passwordSchema } from "../../domain/account.js";
import { ROLES } from "../../domain/caller.js";
import { changedEntity } from "../../domain/entity.js";
import { OnceoverError } from "../../domain/errors.js";
import { auditEntry } from "../accounts/audit.js";
import { hashPassword } from "../accounts/passwords.js";
import { accountsIn } from "../accounts/records.js";
import { checkPassword, sessionsOf } from "../accounts/sessions.js";
import { commitOnce } from "../commit-once.js";
import { operation } from "../operation.js";

/** Not a 401, which a client would take for the end of its session. */
const notCurrent = () =>
  new OnceoverError("forbidden", "The current password is wrong.", {
    problems: [{ path: "current_password", message: "This is not your current password." }],
  });

const anotherPassword = () =>
  new OnceoverError("idempotency_conflict", "This Idempotency-Key was used for another password. Use a new key.");

export const changePassword = operation({
  summary: "Change your own password, and end your other sessions",
  roles: ROLES,
  input: z.strictObject({ current_password: passwordSchema, password: newPasswordSchema }),
  output: z.object({ id: z.string(), email: z.string() }),
  async handle(call, { current_password, password }) {
    const { accounts, caller, store } = call;
    const { id, email } = caller.member;
    const { proof } = caller;
    if (proof?.kind !== "session" || email === null) {
      throw new OnceoverError("forbidden", "A key cannot change a password. Log in with the current one first.");
    }
    let proven: Account | undefined;
    let password_hash: string | undefined;
    await commitOnce(call, id, async () => {
      proven ??= await checkPassword(call, email, current_password, notCurrent);
      password_hash ??= await hashPassword(password, accounts.passwordCost);
      const account = await accountsIn(store).get(email);
      if (account?.body.password_hash !== proven.password_hash) throw notCurrent();
      const event = { operation: call.name, target: id, details: {} };
      const notices = account.body.workspace_ids
        .filter((workspace_id) => workspace_id !== caller.workspace_id)
        .map((workspace_id) => auditEntry(call, { ...caller, workspace_id }, event));
      return {
        put: [changedEntity(account, { ...account.body, password_hash }), ...notices],
        remove: (await sessionsOf(call, id)).filter(({ body }) => body.id !== proof.id),
      };
    });
    // No fingerprint covers a password, so a repeat has yet to show that it asks for the same one.
    if (call.request) await checkPassword(call, email, password, anotherPassword);
    return { id, email };
  },
});
