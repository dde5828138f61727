import type { Asking, ModelWork } from "../../../core/gate/spending.js";
import type { FactBody, FactKey } from "../../../core/model/fact.js";
import { type Answered, type Message, tokensOf } from "../../../core/model/message.js";
import { type JsonObject, stringifyJson, toText } from "../../../lib/json.js";
import { quote, type Validation } from "../../../lib/problems.js";
import type { ErrorInfo } from "../../../lib/schemas.js";
import { renderText } from "../../../lib/template.js";
import { correction, outputInstructions, readOutput } from "../../agents/index.js";
import type { NodeOf } from "../contract.js";
import { begin, fail, failureOf, fill, NodeFailure, type Result, type Task } from "../task.js";

declare module "../../../core/model/fact.js" {
  interface FactTypes {
    "workflow.model.replied": { type: "model.replied"; data: Answered & { node: string; text: string } };
    "workflow.model.failed": { type: "model.failed"; data: { node: string; error: ErrorInfo } };
  }
}

const MOST_CORRECTIONS = 2;
const WITHDRAWN = { code: "withdrawn", message: "It was withdrawn." };

interface Query {
  node: NodeOf<"llm" | "classifier">;
  messages: Message[];
  output_schema?: JsonObject;
  /** Whether the text is streamed, because it will be the reply. */
  isShown?: boolean;
}

export async function askModel(task: Task, node: NodeOf<"llm">): Promise<Result> {
  const { context, runtime } = task.setting;
  const { prompt, output_schema, output_key } = node.config;
  const messages: Message[] = [{ role: "user", content: fill(task, renderText, prompt) }];
  const isReply = output_key === undefined && !task.item;
  let value: Result["value"];
  if (output_schema) {
    const schema = runtime.catalogues(context.run.workspace_id).schema(output_schema);
    messages.unshift({ role: "system", content: outputInstructions(output_schema) });
    const read = (text: string) => context.busyWith(readOutput(text, schema, runtime.limits.json_depth));
    value = await retry(task, { node, messages, output_schema }, read, correction);
  } else value = await ask(task, { node, messages, isShown: isReply }, 1);
  return isReply ? { value, reply: { role: "assistant", content: toText(value) } } : { value };
}

export async function classify(task: Task, node: NodeOf<"classifier">): Promise<Result> {
  const { labels, instructions = "", input } = node.config;
  const rule = `Answer with exactly one of these labels, and nothing else: ${stringifyJson(labels)}`;
  const subject = input ? fill(task, renderText, input) : toText(task.item?.value ?? task.variables("input") ?? "");
  const messages: Message[] = [
    { role: "system", content: `${fill(task, renderText, instructions)}\n\nClassify the message. ${rule}`.trim() },
    { role: "user", content: subject },
  ];
  const read = (text: string): Validation => {
    const label = labels.find((one) => one === text) ?? labels.find((one) => bare(one) === bare(text));
    return label === undefined ? { ok: false, problem: `${quote(text)} is not a label` } : { ok: true, args: label };
  };
  return { value: await retry(task, { node, messages }, read, () => rule) };
}

/** Models add quotes, emphasis and a full stop. A label inside a sentence is not taken: it may follow "not". */
function bare(text: string): string {
  return text.toLowerCase().replaceAll(/[\s"'`*.]/g, "");
}

async function retry(
  task: Task,
  query: Query,
  read: (text: string) => Validation | Promise<Validation>,
  correct: (problem: string) => string,
) {
  for (let attempt = 1; ; attempt++) {
    const content = await ask(task, query, attempt);
    const answer = await read(content);
    if (answer.ok) return answer.args;
    if (attempt > MOST_CORRECTIONS) fail("invalid_output", `The model's answer still does not fit: ${answer.problem}.`);
    query.messages.push({ role: "assistant", content }, { role: "user", content: correct(answer.problem) });
  }
}

async function ask(task: Task, query: Query, attempt: number): Promise<string> {
  const { context, runtime } = task.setting;
  const key: FactKey<"workflow.model.replied" | "workflow.model.failed"> = `${task.key}/reply/${attempt}`;
  begin(task, key);
  const models = [query.node.config.model, ...query.node.config.fallback_models];
  const { withdrawal } = task;
  // A failure is a fact too, so that a fan-out does not ask again for a skipped item each time that it resumes.
  const failureFact = (thrown: unknown): FactBody<"workflow.model.failed"> => {
    const error = withdrawal?.isDue ? WITHDRAWN : failureOf(thrown);
    return { type: "model.failed", data: { node: query.node.id, error } };
  };
  const { type, data } = await runtime.gate.modelStep(context, { key, models, withdrawal, failureFact }, (asking) =>
    replyFact(task, query, asking),
  );
  if (type === "model.failed") throw new NodeFailure(data.error);
  return data.text;
}

async function replyFact(
  { setting: { context, runtime }, withdrawal }: Task,
  { node, messages, output_schema, isShown }: Query,
  asking: Asking,
): ReturnType<ModelWork<"workflow.model.replied">> {
  if (withdrawal?.isDue) throw new NodeFailure(WITHDRAWN);
  const withdrawn = new AbortController();
  void withdrawal?.due.then(() => withdrawn.abort());
  const { models } = runtime.catalogues(context.run.workspace_id);
  const reply = await models.ask({
    ...asking,
    run: context.run,
    messages,
    tools: [],
    params: node.config.model_params,
    output_schema: output_schema ?? null,
    signal: AbortSignal.any([asking.signal, withdrawn.signal]),
    onDelta: (text) => isShown && context.emit({ type: "delta", text }),
    onReset: () => isShown && context.emit({ type: "reset" }),
  });
  const usage = tokensOf(reply);
  return {
    type: "model.replied",
    data: { node: node.id, text: reply.message.content, model: reply.model, usage },
    usage,
  };
}
