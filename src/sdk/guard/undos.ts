// Makes the undos that people ask for, of calls that this app has made.

import type { Api } from "../../app.js";
import type { WantedUndo } from "../../features/guard/contract.js";
import { messageOf } from "../../lib/errors.js";
import { isPassing } from "./attempt.js";
import { callGuarded } from "./call.js";
import type { Connection } from "./connect.js";
import { GuardError } from "./errors.js";
import type { PreparedTool } from "./tool.js";

const EVERY_MS = 1000;

/** Looks for undos for as long as the process lives. A held request would keep it alive, so this asks by a timer. */
export function watchForUndos(connection: Connection, app: string, tools: ReadonlyMap<string, PreparedTool>): void {
  const begun = new Set<string>();
  const warned = new Set<string>();

  async function take(undo: WantedUndo): Promise<void> {
    // Another process of the app may have the tool.
    const tool = tools.get(undo.tool);
    if (!tool || begun.has(undo.id)) return;
    begun.add(undo.id);
    try {
      const through = connectionFor(connection, undo, tools.get(undo.undoes.tool));
      await callGuarded(through, app, tool, undo.args, { wait_seconds: EVERY_MS / 1000 });
    } catch (error) {
      // The server has the outcome, and lists the undo again if there is more to do.
      if (error instanceof GuardError || isPassing(error, connection) || warned.has(undo.id)) return;
      warned.add(undo.id);
      process.emitWarning(`The undo of ${undo.undoes.id} was not made. ${messageOf(error)}`);
    } finally {
      begun.delete(undo.id);
    }
  }

  async function look(): Promise<void> {
    try {
      const { undos } = await (await connection.api(false)).undos({ app });
      for (const undo of undos) void take(undo);
    } catch (error) {
      if (connection.isEmbedded && !isPassing(error, connection)) return;
    }
    later();
  }
  const later = () => setTimeout(look, EVERY_MS).unref();
  later();
}

/** Says with each proposal and claim which undo it is, and how the target of the first call stands. */
function connectionFor(connection: Connection, { id, undoes }: WantedUndo, first?: PreparedTool): Connection {
  const { id: action_id, run_id, idempotency_key, actor } = undoes;
  async function withTarget<Body extends { findings?: object | undefined }>(body: Body): Promise<Body> {
    const value = await first?.targetDigest(undoes.args, { run_id, action_id, idempotency_key, actor, attempt: 1 });
    return value === undefined ? body : { ...body, findings: { ...body.findings, undone_target: { value } } };
  }
  async function api(): Promise<Api["guard"]> {
    const plain = await connection.api(false);
    return {
      ...plain,
      propose: async (proposal, options) => plain.propose({ ...(await withTarget(proposal)), undo_id: id }, options),
      claim: async (callId, claim, options) => plain.claim(callId, await withTarget(claim), options),
    };
  }
  return { ...connection, api };
}
