// Only compiled. Each line under a `@ts-expect-error` must be refused, and every other accepted.

import type { Catalogue } from "../../../src/catalogue/catalogue.js";
import type { SendContext, Tool, ToolContext } from "../../../src/core/model/tool.js";

export async function sends(catalogue: Catalogue, t: Tool, cleared: SendContext, plain: ToolContext) {
  await t.send?.({}, cleared);
  // @ts-expect-error: only the gate has the context that a send takes.
  await t.send?.({}, plain);
  // @ts-expect-error: the tools that a feature is given cannot be sent at all.
  (await catalogue.tool("refund"))?.send;
}
