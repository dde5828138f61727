import { createReadStream, existsSync } from "node:fs";
import type { Api } from "../../app.js";
import { planSchema } from "../../core/model/plan.js";
import type { CellLanguage } from "../../features/code-mode/contract.js";
import { check, inKnownCase } from "../../lib/problems.js";
import { jsonObject, readStandardInput, readText } from "../arguments.js";
import { EXIT_BY_STATUS, follow } from "../follow.js";
import { printJson, usageError } from "../output.js";
import type { Place } from "../reach/address.js";
import { withConnection } from "../reach/connect.js";

interface Options extends Place {
  agent?: string;
  workflow?: string;
  roundtable?: string;
  thread?: string;
  tool?: string;
  plan?: string;
  args?: string;
}

export async function run(words: string[], options: Options): Promise<number> {
  const wanted = await wantedRun(words, options);
  return withConnection(options, "start", async (connection) => {
    const { api, stop } = connection;
    const agent = "agent" in wanted ? (wanted.agent ?? (await onlyAgent(api, wanted.input))) : undefined;
    const events = await api.runs.create({ ...wanted, agent, stream: true }, { signal: stop });
    const followed = await follow(connection, { events });
    printJson(followed);
    return EXIT_BY_STATUS[followed.status];
  });
}

function wantedRun(words: string[], options: Options) {
  if (options.plan !== undefined) return planRun(options.plan, words, options);
  if (options.roundtable !== undefined) return roundtableRun(words, options);
  if (options.tool !== undefined) return toolRun(words, options);
  if (options.workflow !== undefined) return workflowRun(words, options);
  return options.agent === undefined && isCodeFile(words[0] ?? "") ? codeRun(words, options) : agentRun(words, options);
}

async function planRun(file: string, words: string[], { agent, workflow, roundtable, tool, args, thread }: Options) {
  if (words.length > 0 || (agent ?? workflow ?? roundtable ?? tool ?? args ?? thread) !== undefined)
    throw usageError("--plan takes a file in JSON or YAML, and no agent, tool, input or thread.");
  const { readDataFile, sourceError } = await import("../../catalogue/config-file.js");
  const { input, source } = await readDataFile(file, "plan");
  const plan = check(planSchema, inKnownCase(planSchema, input));
  if (!plan.ok) throw sourceError(source, plan.problems);
  return { plan: plan.value };
}

async function codeRun([path = "", ...more]: string[], { args, thread }: Options) {
  if (more.length > 0 || args !== undefined) throw usageError("A file of code takes no input and no --args.");
  const code = await readText(createReadStream(path), path).catch((error: NodeJS.ErrnoException) => {
    if (error.code === "ENOENT") throw usageError(`There is no file ${path}. To give an agent that text, use --agent.`);
    throw error.syscall ? usageError(`${path} cannot be read: ${error.message}`) : error;
  });
  const language: CellLanguage = /\.py$/i.test(path) ? "python" : "javascript";
  return { code: code.trimEnd(), language, thread_id: thread };
}

async function workflowRun(words: string[], { workflow, args, agent, thread }: Options) {
  if (agent !== undefined || words.length > (args === undefined ? 1 : 0)) {
    throw usageError("--workflow takes no agent, and either one input in quotes or --args.");
  }
  const input = args === undefined ? await inputOf(words) : jsonObject("--args", args);
  return { workflow_id: workflow, input, thread_id: thread };
}

async function roundtableRun(words: string[], { roundtable, thread, agent, workflow, tool, args }: Options) {
  if (words.length > 1 || (agent ?? workflow ?? tool ?? args) !== undefined) {
    throw usageError("--roundtable takes at most one input, in quotes, and no agent, workflow or tool.");
  }
  return { roundtable_id: roundtable, input: await inputOf(words), thread_id: thread };
}

async function inputOf(words: string[]): Promise<string | undefined> {
  return words.at(-1) === "-" ? readStandardInput() : words.at(-1);
}

function toolRun(words: string[], { tool, args = "{}", agent, workflow, thread }: Options) {
  if (words.length > 0 || agent !== undefined || workflow !== undefined || thread !== undefined) {
    throw usageError("--tool runs one call with no model, so it takes --args, and no agent, input or thread.");
  }
  return { tool, args: jsonObject("--args", args) };
}

async function agentRun(words: string[], { agent, thread, args }: Options) {
  if (args !== undefined) throw usageError("--args goes with --tool. An agent takes its input as text.");
  if (words.length > (agent === undefined ? 2 : 1)) {
    throw usageError('There are too many arguments. Put the input in quotes: run [agent] "your input"');
  }
  const input = await inputOf(words);
  if (!input?.trim()) throw usageError('There is no input. Give it in quotes, or "-" to read standard input.');
  return { agent: agent ?? words.at(-2), input, thread_id: thread };
}

async function onlyAgent(api: Api, input: string): Promise<string> {
  const names = (await api.agents.list()).agents.map(({ name }) => name);
  const [first, second] = names;
  if (first === undefined)
    throw usageError('The config has no agent. Add one under "agents", or use --workflow or --tool.');
  if (names.includes(input)) throw usageError(`"${input}" is an agent. Give it some input: run ${input} "your input"`);
  if (second === undefined) return first;
  throw usageError(`There are several agents: ${names.join(", ")}. Name one: run ${first} "your input"`);
}

/** Whether the one word after `run` names a program. A sentence that happens to end in "main.py" is an agent's input. */
function isCodeFile(word: string): boolean {
  return /\.(?:py|m?[jt]s)$/i.test(word) && (!/\s/.test(word) || existsSync(word));
}
