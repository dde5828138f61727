import { startOnceover } from "../support/onceover.js";

export const node = (id, type, config = {}, more = {}) => ({ id, type, config, ...more });
export const set = (id, output_key, expression, more) => node(id, "transform", { expression, output_key }, more);
export const call = (id, tool_id, input_mapping = {}, output_key = undefined, more = {}) =>
  node(id, "tool_call", { tool_id, input_mapping, output_key }, more);

/** Paths are written "a > b > c". The first node is the entry, and a node "end" is added. A state key is "type reducer". */
export function graph(state, nodes, ...paths) {
  const slots = Object.entries(state).map(([key, text]) => {
    const [type, reducer] = text.split(" ");
    return [key, { type, ...(reducer && { reducer }) }];
  });
  const edges = paths.flatMap((path) => {
    const ids = path.split(" > ");
    return ids.slice(1).map((target, index) => ({ source: ids[index], target }));
  });
  return { entry_node: nodes[0].id, state: Object.fromEntries(slots), nodes: [...nodes, node("end", "end")], edges };
}

/** The nodes, one after another. */
export const chain = (state, ...nodes) => graph(state, nodes, [...nodes.map(({ id }) => id), "end"].join(" > "));

/** An instance whose workflow "main" is started by `run`, which gives the run once it waits or ends. */
export async function startWorkflow(main, { workflows, ...config } = {}, options = {}) {
  const app = await startOnceover({ ...config, workflows: { main, ...workflows } }, options);
  return {
    ...app,
    run: (input = {}, more = {}) => app.runs.create({ workflow_id: "main", input, wait: 60, ...more }),
    approvalsOf: async (run, status) => (await app.approvals.list({ run_id: run.id, status, limit: 1000 })).approvals,
    factsOf: (run) => app.store.in("default").journal(run.id, 0, 1_000_000),
  };
}

export const ALLOW_ALL = { write_policy: "allow_all" };
