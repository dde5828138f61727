import { z } from "zod";
import { ROLES } from "../../domain/caller.js";
import { OnceoverError } from "../../domain/errors.js";
import { publicMessage } from "../../domain/message.js";
import { publicThread, threadSchema } from "../../domain/thread.js";
import { threadHistory } from "../../programs/agent/history.js";
import { commitOnce } from "../commit-once.js";
import { need, noInput, operation, STARTERS } from "../operation.js";
import { dependents } from "../retention/dependents.js";

export const getThread = operation({
  summary: "Get a thread with its messages",
  roles: ROLES,
  actors: true,
  input: noInput,
  output: threadSchema,
  async handle(call) {
    const thread = await need(call, "thread");
    const history = await threadHistory(call.reader, call.limits, thread.id);
    return publicThread({ ...thread, messages: history.map(publicMessage) });
  },
});

export const deleteThread = operation({
  summary: "Delete a thread, with its runs' messages and journals",
  roles: STARTERS,
  actors: true,
  input: noInput,
  output: z.object({ id: z.string(), deleted: z.literal(true) }),
  async handle(call) {
    await commitOnce(call, call.id, async () => {
      const [run_id] = (await need(call, "thread")).line;
      const remove = await dependents(call.reader, "thread", call.id);
      if (run_id === undefined) return { delete_thread: call.id, remove };
      throw new OnceoverError("thread_busy", `Run ${run_id} on this thread has not ended. Cancel it first.`, {
        run_id,
      });
    });
    return { id: call.id, deleted: true as const };
  },
});
