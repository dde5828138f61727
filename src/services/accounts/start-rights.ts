import type { Caller } from "../../domain/caller.js";
import { OnceoverError } from "../../domain/errors.js";
import { isJsonObject, type JsonObject } from "../../domain/json.js";
import { quote } from "../../domain/problems.js";
import { isTrigger, type Workflow } from "../../domain/workflow/schema.js";
import { slotsOf } from "../../domain/workflow/state.js";
import { confinementOf } from "./visibility.js";

/** Refuses a start that would pass for someone else's: a trigger's, the system's or the model's. */
export function checkMayStart(caller: Caller, input: string | JsonObject | undefined, workflow?: Workflow): void {
  const entry = workflow?.nodes.find(({ id }) => id === workflow.entry_node);
  if (entry && isTrigger(entry) && confinementOf(caller)) {
    const cause = `This workflow begins at the trigger ${quote(entry.id)}, so an actor or a caller may not start it.`;
    throw new OnceoverError("forbidden", `${cause} Use the trigger, or give the workflow another entry_node.`);
  }
  if (!caller.actor || typeof input !== "object") return;
  for (const [key, { type }] of slotsOf(workflow?.state ?? {})) {
    const messages = type === "list[message]" ? [input[key]].flat() : [];
    if (messages.some((message) => isJsonObject(message) && message.role !== "user")) {
      const fix = "To continue a conversation, send its thread_id.";
      throw new OnceoverError("forbidden", `input.${key}: an app's actor may send only the role "user". ${fix}`);
    }
  }
}
