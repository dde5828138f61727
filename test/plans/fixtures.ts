import { ToolError } from "../../src/index.js";
import { startOnceover } from "../support/onceover.js";
import { startTeam } from "../support/team.js";

const object = (properties) => ({ type: "object", properties, required: Object.keys(properties) });

/** Notes that can be read, set and put back, and a few other writes. `made` lists every write, in order. */
export function planTools(overrides = {}) {
  const notes = { a: "a0", b: "b0", c: "c0" };
  const made = [];
  const write = (name, execute, rest = {}) => ({
    name,
    ...rest,
    ...overrides[name],
    async execute(args) {
      await overrides[name]?.execute?.(args);
      const result = execute(args);
      made.push([name, ...Object.values(args)].join(" "));
      return result;
    },
  });
  function set({ id, text }) {
    notes[id] = text;
    return { id };
  }
  function fail() {
    throw new ToolError("It broke.");
  }
  const tools = [
    { name: "get", side_effect: "read", execute: ({ id }) => notes[id] ?? null },
    write("set", set, {
      input_schema: object({ id: { type: "string" }, text: { type: "string" } }),
      target_key_fields: ["id"],
      before: { tool: "get", args: { id: "{{ args.id }}" } },
      preview: ({ id, text }, { before }) => ({ title: `Set ${id}`, diffs: [{ path: id, before, after: text }] }),
      undo: ({ id }, _result, { before }) => ({ tool: "set", args: { id, text: before } }),
    }),
    write("book", () => ({ id: "B7", price: 500, note: "{{ steps.book.id }}" }), {
      undo: (_args, { id }) => ({ tool: "cancel", args: { id } }),
    }),
    write("cancel", () => null),
    write("pay", () => "paid", { input_schema: object({ amount: { type: "number" } }) }),
    write("mail", () => "sent"),
    write("fail", fail),
  ];
  return { notes, made, tools };
}

export const set = (id, text, step = id) => ({ id: step, tool: "set", args: { id, text } });
export const step = (tool, args = {}, id = tool) => ({ id, tool, args });
export const statusesOf = ({ output }) => output.steps.map(({ status }) => status);

export async function startPlans({ overrides = {}, members = undefined, ...config } = {}, options = {}) {
  const { tools, ...truth } = planTools(overrides);
  const all = { tools, ...config };
  const app = await (members ? startTeam(all, members, options) : startOnceover(all, options));
  const plan = (steps, more = {}) => app.runs.create({ plan: { title: "A change", steps, ...more }, wait: 60 });
  return { ...app, ...truth, plan, approvalOf: async (run) => (await app.pending(run))[0] };
}
