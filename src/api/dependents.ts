import type { Entity } from "../core/model/entity.js";
import { EVERYTHING, type WorkspaceReader } from "../core/model/reader.js";
import { SESSION_WRITE } from "../core/model/session.js";

/** Holds one value of a runner's. One of a conversation's has its thread, or else its root run, as its parent. */
export const RUNNER_STATE = "runner_state";
/** Says which thread a client's chat id stands for. */
export const CHAT = "chat";
/** Says which thread a debugging conversation stands for. */
export const CONVERSATION = "conversation";
/** Says which run a series of user messages led to. */
export const COMPLETION = "completion";
/** Says which run an MCP client's write led to. */
export const GATEWAY_WRITE = "gateway_write";
/** Says which run a guarded app's key, or its call with no key, led to. */
export const GUARD_CALL = "guard_call";
/** Says which thread a guarded app's session stands for. */
export const GUARD_SESSION = "guard_session";
/** Says which run last set out to undo an action or a run. */
export const UNDO_RUN = "undo_run";

/**
 * The kinds of entity that go when their parent, a thread or a root run, loses each of these. Those that tell a
 * retry from a new write hold only digests and ids, and must last as long as the record of that write.
 */
const KINDS = {
  thread: [RUNNER_STATE, CHAT, CONVERSATION, GUARD_SESSION, SESSION_WRITE],
  journals: [RUNNER_STATE],
  records: [RUNNER_STATE, COMPLETION, GATEWAY_WRITE, GUARD_CALL, UNDO_RUN],
};

export async function dependents(reader: WorkspaceReader, of: keyof typeof KINDS, parent: string): Promise<Entity[]> {
  return (await Promise.all(KINDS[of].map((kind) => reader.entities(kind, { parent }, EVERYTHING)))).flat();
}
