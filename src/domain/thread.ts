import { z } from "zod";
import { messageSchema } from "./message.js";
import { publicView, timeSchema } from "./schemas.js";

export const threadSchema = z.object({ id: z.string(), messages: z.array(messageSchema), created_at: timeSchema });
export type Thread = z.output<typeof threadSchema>;
export const publicThread = publicView(threadSchema);

export const ifBusySchema = z.enum(["reject", "queue", "supersede"]);
export type IfBusy = z.output<typeof ifBusySchema>;

/** A thread's messages are facts in its runs' journals. This row only orders the runs. */
export interface ThreadRecord extends Omit<Thread, "messages"> {
  workspace_id: string;
  actor_id: string;
  turns: number;
  /** The runs that have not ended, in turn. Only the first may work. */
  line: string[];
}
