// Parks a run until somebody signs in to the MCP server that it needs.

import { newEntity } from "../model/entity.js";
import type { FactKey } from "../model/fact.js";
import { memberOf, needsSignIn, SIGN_IN_WAIT, type SignInWait, signInId } from "../model/sign-in.js";
import { type RunScope, waitAside } from "./scope.js";

/** A sign-in wakes the run at once. This is for a node that died before it could, or a server that has changed. */
const LOOK_AGAIN_MS = 300_000;

// These keys are part of the storage format.
const requiredKey = (key: string, index: number): FactKey<"sign_in.required"> => `${key}/sign_in/${index}`;
const completedKey = (key: string, index: number): FactKey<"sign_in.completed"> => `${key}/sign_in/${index}/end`;

/** The sign-in that would let a run go on. */
export class WantedSignIn {
  private constructor(
    private readonly server: string,
    private readonly id: string,
    private readonly cause: string,
  ) {}

  /** Gives nothing if no sign-in would mend the error, as when the run works for no member. */
  static after(error: unknown, { run }: RunScope): WantedSignIn | undefined {
    if (!needsSignIn(error)) return undefined;
    const { server, sign_in } = error.details;
    const member = sign_in === "member" ? memberOf(run) : undefined;
    if (sign_in === "member" && !member) return undefined;
    return new WantedSignIn(server, signInId(server, member), error.message);
  }

  /**
   * Resolves when the step under `key` is worth another try. The first time, it only records the wait. The try that
   * follows then finds a sign-in that came too early to see the record.
   */
  async wait({ context, control, run, clock }: RunScope, key: string, waiterId = run.id): Promise<unknown> {
    const { server, cause } = this;
    let index = 0;
    while (context.peek(completedKey(key, index))) index += 1;
    const [required, completed] = [requiredKey(key, index), completedKey(key, index)];
    if (context.peek(required)) {
      const on = { kind: "sign_in" as const, id: waiterId, server, cause };
      return waitAside(control, context.wait(completed, on, clock.now() + LOOK_AGAIN_MS));
    }
    const place = { workspace_id: run.workspace_id, kind: SIGN_IN_WAIT, id: `${run.id}/${required}` };
    const put = [newEntity<SignInWait>(place, { run_id: run.id, key: completed }, { parent: this.id })];
    const fact = { run_id: run.id, key: required, type: "sign_in.required", data: { server, cause } } as const;
    return context.busyWith(context.record({ facts: [fact], put }));
  }
}
