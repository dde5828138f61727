import { ToolError } from "../../src/index.js";
import { counting } from "../support/onceover.js";

/** A store of notes: `get` reads one, and `set` writes one, with every hook. `notes` and `sets` are the truth. */
export function noteTools(set = {}, get = {}) {
  const notes = { a: "one\ntwo\n", b: "private\n" };
  const [getTool, gets] = counting("get", { side_effect: "read", execute: ({ id }) => notes[id] ?? null, ...get });
  const [setTool, sets] = counting("set", {
    before: { tool: "get", args: { id: "{{ args.id }}" } },
    check({ id }, { before }) {
      if (before === "locked") throw new ToolError(`Note ${id} is locked.`);
    },
    preview: ({ id, text }, { before }) => ({ title: `Set ${id}`, diffs: [{ path: id, before, after: text }] }),
    undo: ({ id }, _result, { before }) => (before === null ? null : { tool: "set", args: { id, text: before } }),
    execute({ id, text }) {
      notes[id] = text;
      return { id };
    },
    ...set,
  });
  return { notes, gets, sets, tools: [getTool, setTool] };
}

export const SET_A = { id: "a", text: "one\n2\n" };

/** An action with its private fields. */
export async function storedAction(app, run) {
  const [{ id }] = await app.actionsOf(run);
  return app.store.in("default").action(id);
}
