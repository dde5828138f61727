import type { Message } from "../../core/model/message.js";
import { invariant } from "../../lib/errors.js";
import type { Json, JsonObject } from "../../lib/json.js";
import { quote } from "../../lib/problems.js";
import type { Variables } from "../../lib/template.js";
import { outputKeyOf, STATE_TYPES, type StateSlot, type WorkflowNode } from "./contract.js";
import { fitsSlot, MESSAGES, reduce, type Slots, toUpdate } from "./definition/state.js";
import { fail, type Result, type Task } from "./task.js";

/** A run's state: the sum of its input and its nodes' updates, in the order of the journal. */
export class RunState {
  /** Every key but the messages. It is replaced and never altered, so a running node keeps what it began with. */
  values: JsonObject = {};
  /** The run's own, which only grow. */
  readonly messages: Message[] = [];

  /** `saved` is from the thread's last turn, which may have run another version: what no longer fits is dropped. */
  constructor(
    private readonly slots: Slots,
    saved: JsonObject,
    private readonly earlier: readonly Message[],
  ) {
    for (const [key, slot] of slots) {
      if (key === MESSAGES) continue;
      const value = Object.hasOwn(saved, key) ? saved[key] : undefined;
      this.values[key] =
        value !== undefined && fitsSlot(slot, value) ? value : (slot.default ?? STATE_TYPES[slot.type].empty);
    }
  }

  apply(updates: JsonObject): void {
    const values = Object.assign({}, this.values);
    for (const [key, update] of Object.entries(updates)) {
      const slot = this.slots.get(key);
      if (slot) values[key] = reduce(slot, [values[key] ?? null, update]);
    }
    this.values = values;
  }

  /** What a node that begins now may read. */
  snapshot(error: Json): Variables {
    const { values } = this;
    const count = this.messages.length;
    let conversation: Pick<Message, "role" | "content">[] | undefined;
    return (name) => {
      if (Object.hasOwn(values, name)) return values[name];
      if (name === "error") return error;
      conversation ??= [...this.earlier, ...this.messages.slice(0, count)].map(({ role, content }) => ({
        role,
        content,
      }));
      if (name === "input") return conversation.findLast(({ role }) => role === "user")?.content ?? "";
      return name === MESSAGES ? conversation : undefined;
    };
  }
}

/** What a result changes in the state. Fails the node if a value is not of its key's type. */
export function updatesOf(task: Task, node: WorkflowNode, { value, reply, updates = {} }: Result): JsonObject {
  const { slots } = task.setting.plan;
  const outputKey = outputKeyOf(node);
  const given = Object.entries(updates);
  if (outputKey !== undefined && value !== undefined) given.push([outputKey, value]);
  if (reply && !task.item && outputKey !== MESSAGES) given.push([MESSAGES, reply]);
  const speaker = node.type === "human_input" ? "user" : "assistant";
  const typed = given.map(([key, one]): [string, Json] => {
    const update = toUpdate(slotOf(slots, key), one, speaker);
    if ("error" in update) fail("invalid_state", `State key ${quote(key)}: ${update.error}.`);
    return [key, update.value];
  });
  return combine(slots, typed);
}

/** One update for each key, which does what these do one after another. */
export function combine(slots: Slots, updates: readonly [string, Json][]): JsonObject {
  const byKey = new Map<string, Json[]>();
  for (const [key, value] of updates) byKey.get(key)?.push(value) ?? byKey.set(key, [value]);
  const combined: JsonObject = {};
  for (const [key, values] of byKey) combined[key] = reduce(slotOf(slots, key), values);
  return combined;
}

function slotOf(slots: Slots, key: string): StateSlot {
  const slot = slots.get(key);
  invariant(slot, `the workflow has no state key ${key}`);
  return slot;
}
