import { invariant } from "../../../domain/errors.js";
import { toText } from "../../../domain/json.js";
import { ROUNDTABLE } from "../../../domain/roundtable.js";
import type { NodeOf } from "../../../domain/workflow/schema.js";
import { renderText } from "../../../domain/workflow/template.js";
import { briefingFact } from "../../briefing.js";
import { roundtableInput } from "../../roundtable/pin.js";
import { fill, type Result, type Task } from "../task.js";
import { runChild } from "./children.js";

/** As an agent's node does, it takes its own text, or else its item, or else the conversation. */
export async function runRoundtable(task: Task, { id, config }: NodeOf<"roundtable">): Promise<Result> {
  const definition = task.setting.plan.agents.get(id);
  invariant(definition, `the roundtable of ${id} is not pinned`);
  const content = config.task ? fill(task, renderText, config.task) : task.item && toText(task.item.value);
  const input = roundtableInput(definition, content === undefined ? [] : [{ role: "user", content }]);
  if (content === undefined) input.push(briefingFact({ after_messages: task.messageCount }));
  const { roundtable_id } = config;
  const { answer = "" } = await runChild(task, { kind: ROUNDTABLE, roundtable_id, definition, input });
  return { value: answer, reply: { role: "assistant", content: answer } };
}
