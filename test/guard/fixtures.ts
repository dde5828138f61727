import { expect, vi } from "vitest";
import type { OnceoverConfig } from "../../src/index.js";
import { createGuard, type GuardedTool } from "../../src/sdk/guard.js";
import { API_KEY, type StartOptions, startOnceover } from "../support/onceover.js";

export const allowing = (tool = "billing.*"): OnceoverConfig => ({
  guarded_apps: { billing: {} },
  policy: { rules: [{ tool, then: "allow" }] },
});

export const eventually = <Value>(look: () => Value | Promise<Value>, timeout = 10_000) =>
  vi.waitFor(look, { timeout, interval: 10 });

/** An instance, and a guard for the app "billing" that reaches it over HTTP. */
export async function startGuarded(config: OnceoverConfig = {}, options: StartOptions = {}) {
  const onceover = await startOnceover(config, options);
  const requests: string[] = [];
  const fetch = (url: string, init: RequestInit) => {
    requests.push(`${init.method} ${new URL(url).pathname.replace(/act_\w+/, "ID")}`);
    return onceover.fetch(new Request(url, init));
  };
  const guardWith = (api_key = API_KEY, app = "billing") =>
    createGuard({ url: "http://localhost", api_key, app, fetch });
  const guard = guardWith();
  return {
    ...onceover,
    fetchOver: fetch,
    guardWith,
    requests,
    /** A guarded "refund" that lists its effects. */
    refunding({ execute = () => ({ ok: true }), ...rest }: Partial<GuardedTool> = {}, by = guard) {
      const effects: unknown[] = [];
      const counted: GuardedTool["execute"] = (args, context) => {
        effects.push(args);
        return execute(args, context);
      };
      return [by.tool({ name: "refund", ...rest, execute: counted }), effects] as const;
    },
    /** The only pending approval, once there is one. */
    asked: (timeout?: number) =>
      eventually(async () => {
        const { approvals } = await onceover.approvals.list({ status: "pending" });
        expect(approvals).toHaveLength(1);
        return approvals[0];
      }, timeout),
    reaches: (id: string, status: string) =>
      eventually(async () => expect((await onceover.actions.get(id)).status).toBe(status)),
  };
}

/** What a call rejects with. */
export const refusalOf = (call: Promise<unknown>) =>
  call.then(
    (result) => Promise.reject(new Error(`It gave ${JSON.stringify(result)}.`)),
    (error) => error,
  );

export const APPROVE = { decision: "approve" } as const;
export const NOW = { wait_seconds: 0 };
