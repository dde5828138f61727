import { tool as langChainTool } from "@langchain/core/tools";
import { ToolNode } from "@langchain/langgraph/prebuilt";
import { Agent, tool as agentsTool } from "@openai/agents";
import { type ToolSet, tool } from "ai";
import { type ToolSet as ToolSet7, tool as tool7 } from "ai-7";
import { createGuard } from "onceover/guard";
import { z } from "zod";

const guard = createGuard({ app: "billing" });
const schema = z.object({ amount: z.number() });
const execute = async ({ amount }: { amount: number }) => ({ paid: amount });

type Same<One, Other> = (<T>() => T extends One ? 1 : 2) extends <T>() => T extends Other ? 1 : 2 ? true : false;

const six = { refund: tool({ inputSchema: schema, execute }) };
const seven = { refund: tool7({ inputSchema: schema, execute }) };
const chain = [langChainTool(execute, { name: "refund", schema })];
const agents = [agentsTool({ name: "refund", description: "", parameters: schema, execute })];

const guarded = {
  six: guard.tools(six, { refund: { preview: ({ amount }) => amount.toFixed(2) } }),
  seven: guard.tools(seven, { refund: { preview: ({ amount }) => amount.toFixed(2) } }),
  chain: guard.tools(chain, { refund: { target_key_fields: ["amount"] } }, { wait_seconds: 0 }),
  agents: guard.tools(agents, { refund: false }, { session: (context) => context.chat }),
};
true satisfies Same<
  typeof guarded,
  { six: typeof six; seven: typeof seven; chain: typeof chain; agents: typeof agents }
>;
guarded.six satisfies ToolSet;
guarded.seven satisfies ToolSet7;
new ToolNode(guarded.chain);
new Agent({ name: "Support", tools: guarded.agents });

// @ts-expect-error: no such tool
guard.tools(six, { refnud: {} });
// @ts-expect-error: no such argument
guard.tools(six, { refund: { preview: ({ amuont }) => amuont } });
// @ts-expect-error: no such argument
guard.tools(seven, { refund: { preview: ({ amuont }) => amuont } });
