import { literalCredentials, urlHoldsCredential } from "../../../adapters/credentials.js";
import { languageProblem } from "../../../catalogue/agent-config.js";
import { policyProblems } from "../../../core/policy/problems.js";
import { compileExpression } from "../../../lib/cel/cel.js";
import { messageOf } from "../../../lib/errors.js";
import type { JsonObject } from "../../../lib/json.js";
import { vetSchemas } from "../../../lib/json-schema/json-schema.js";
import { compileSchema } from "../../../lib/json-schema/schema.js";
import { checkKeywords } from "../../../lib/json-schema/well-formed.js";
import { quote, stringsIn } from "../../../lib/problems.js";
import { namesIn } from "../../../lib/template.js";
import { execOptionsOf } from "../../code-mode/contract.js";
import { type NodeOf, outputKeyOf, type WorkflowNode } from "../contract.js";
import type { Known, Report } from "./outline.js";
import { expressionsOf, type Source, templatesOf, usesSecret } from "./sources.js";

interface Surroundings {
  known: Known;
  stateKeys: ReadonlySet<string>;
  /** What the node's expressions and templates may read. */
  names: ReadonlySet<string>;
  isItem: boolean;
}

/** What one well-formed node says. The report's paths start at its config. */
export async function checkNode(node: WorkflowNode, around: Surroundings, report: Report): Promise<void> {
  const { known, stateKeys, names } = around;
  await checkExpressions(expressionsOf(node), names, report);
  for (const [path, template] of templatesOf(node)) {
    try {
      for (const name of new Set(namesIn(template))) report.expect(path, "state key", name, names);
    } catch (error) {
      report.add(path, messageOf(error));
    }
  }
  const outputKey = outputKeyOf(node);
  if (outputKey !== undefined) report.expect(["output_key"], "state key", outputKey, stateKeys);
  else if ((node.type === "transform" || node.type === "classifier") && !around.isItem) {
    report.add(["output_key"], "is required (expected the state key that takes the result)");
  }
  if (node.type === "agent" || node.type === "llm" || node.type === "classifier")
    await checkModels(node, known, report);

  switch (node.type) {
    case "agent":
      return checkAgent(node, known, report);
    case "roundtable":
      return report.expect(["roundtable_id"], "roundtable", node.config.roundtable_id, known.roundtables);
    case "subworkflow":
      return checkSubworkflow(node, around, report);
    case "human_input":
      return checkQuestion(node, report);
    case "webhook_out":
      return checkWebhook(node, report);
    case "schedule":
      return checkSchedule(node, report);
    case "code":
      for (const [path, glob] of stringsIn(node.config.tools, ["tools"]))
        report.add(path, await known.toolProblem(glob));
      return report.add(["source"], execOptionsOf(node.config.source).problem);
    case "tool_call": {
      const { tool_id } = node.config;
      const fault = tool_id.includes("*") ? "expected one tool's name, with no *" : await known.toolProblem(tool_id);
      return report.add(["tool_id"], tool_id === "webhook_out" ? 'use a node of the type "webhook_out"' : fault);
    }
  }
}

async function checkExpressions(sources: Source[], names: ReadonlySet<string> | undefined, report: Report) {
  for (const [path, source] of sources) {
    try {
      const expression = await compileExpression(source);
      if (names) for (const name of expression.names) report.expect(path, "state key", name, names);
    } catch (error) {
      const hint = source.includes("{{") ? ". This is an expression, not a template: leave out {{ and }}." : "";
      report.add(path, `bad expression: ${messageOf(error)}${hint}`);
    }
  }
}

async function checkModels({ config }: NodeOf<"agent" | "llm" | "classifier">, known: Known, report: Report) {
  const models = [...stringsIn(config.model, ["model"]), ...stringsIn(config.fallback_models, ["fallback_models"])];
  for (const [path, model] of models) report.expect(path, "model provider", model.split(":")[0] ?? "", known.providers);
  if ("output_schema" in config && config.output_schema) {
    report.add(["output_schema"], await schemaProblem(config.output_schema));
  }
}

async function schemaProblem(schema: JsonObject): Promise<string | undefined> {
  await vetSchemas(schema);
  try {
    checkKeywords(schema);
    compileSchema(schema);
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}

async function checkAgent({ config }: NodeOf<"agent">, known: Known, report: Report): Promise<void> {
  const { agent_ref, flavor: _flavor, system_prompt, input: _input, output_key: _output, ...inline } = config;
  if (agent_ref !== undefined) {
    report.expect(["agent_ref"], "agent", agent_ref, known.agents);
    for (const key of Object.keys(inline)) report.add([key], `with agent_ref, ${key} is that agent's own. Remove one.`);
    return;
  }
  report.add(["model"], inline.model === undefined && 'is required, unless "agent_ref" names an agent');
  report.add(["code_language"], languageProblem(inline));
  if (system_prompt !== undefined && inline.instructions !== undefined) {
    report.add(["instructions"], "system_prompt says the same. Keep one of them.");
  }
  for (const [path, name] of stringsIn(inline.agents, ["agents"])) report.expect(path, "agent", name, known.agents);
  const globs = [...stringsIn(inline.tools, ["tools"]), ...stringsIn(inline.excluded_tools, ["excluded_tools"])];
  for (const [path, glob] of globs) report.add(path, await known.toolProblem(glob));
  const problems = inline.policy ? await policyProblems(inline.policy, known.toolProblem, known.channels) : [];
  for (const { path, message } of problems) report.add(["policy", ...path], message);
}

async function checkSubworkflow({ config }: NodeOf<"subworkflow">, { known, stateKeys }: Surroundings, report: Report) {
  const { workflow_id, input_mapping, output_mapping } = config;
  const itsKeys = await known.stateKeysOf(workflow_id);
  if (!itsKeys) report.expect(["workflow_id"], "workflow", workflow_id, known.workflows);
  for (const key of Object.keys(output_mapping)) report.expect(["output_mapping", key], "state key", key, stateKeys);
  const outputs = itsKeys && new Set([...itsKeys.filter((key) => key !== "messages"), "answer"]);
  await checkExpressions(stringsIn(output_mapping, ["output_mapping"]), outputs, report);
  if (!itsKeys) return;
  const inputs = new Set([...itsKeys, "messages"]);
  for (const key of Object.keys(input_mapping)) {
    report.expect(["input_mapping", key], `state key of ${quote(workflow_id)}:`, key, inputs);
  }
}

async function checkQuestion({ config }: NodeOf<"human_input">, report: Report): Promise<void> {
  const { allowed_decisions, schema, timeout_default } = config;
  report.add(["schema"], allowed_decisions && schema && 'expected either "allowed_decisions" or "schema"');
  const fault = schema && (await schemaProblem(schema));
  report.add(["schema"], fault);
  const answers = allowed_decisions ? { enum: allowed_decisions } : schema;
  if (answers && !fault && timeout_default !== undefined) {
    const checked = await compileSchema(answers).validate(timeout_default);
    report.add(["timeout_default"], !checked.ok && `is not an answer that the question takes: ${checked.problem}`);
  }
}

const USE_A_HEADER = 'Send it in a header as "secret://NAME", or call an HTTP tool, which takes secrets anywhere.';

function checkWebhook({ config }: NodeOf<"webhook_out">, report: Report): void {
  const { url, method, headers, body } = config;
  const isUrl =
    url.startsWith("{{") || (/^https?:\/\//i.test(url) && URL.canParse(url.replaceAll(/\{\{[^{}]*\}\}/g, "0")));
  report.add(["url"], !isUrl && "expected an http:// or https:// URL");
  for (const [path, text] of [...stringsIn(url, ["url"]), ...stringsIn(body, ["body"])]) {
    report.add(path, usesSecret(text) && "a secret can be sent only in a header");
  }
  const literals = [...literalCredentials(headers, ["headers"]), ...literalCredentials(body, ["body"], USE_A_HEADER)];
  for (const { path, message } of literals) report.add(path, message);
  report.add(["url"], URL.canParse(url) && urlHoldsCredential(url) && `the URL holds a credential. ${USE_A_HEADER}`);
  const secretHeaders = stringsIn(headers, ["headers"]).filter(([, text]) => usesSecret(text));
  for (const [path, text] of secretHeaders) {
    report.add(path, text.includes("{{") && "a header with a secret cannot also have a {{ placeholder }}");
  }
  // Otherwise whoever supplies the state would choose where the secret goes.
  if (isUrl && secretHeaders.length > 0 && !/^https?:\/\/[^{/?#\\]+(?:[/?#]|$)/i.test(url)) {
    report.add(["url"], "a node that sends a secret needs a fixed scheme, host and port, with no {{ placeholder }}");
  }
  report.add(["body"], method === "GET" && body !== undefined && "a GET request has no body");
  if (typeof body === "string" && /^\s*(?:\{\s*"|\[)/.test(body) && body.includes("{{")) {
    report.add(["body"], "write JSON as an object, not as text, so that each value is escaped");
  }
}

async function checkSchedule({ config }: NodeOf<"schedule">, report: Report): Promise<void> {
  const { cron, timezone } = config;
  try {
    new Intl.DateTimeFormat("en", { timeZone: timezone });
  } catch {
    report.add(["timezone"], `unknown time zone ${quote(timezone)}. Expected a name such as "Europe/Paris".`);
  }
  const { Cron } = await import("croner");
  try {
    // The library would read text with a colon as one date. Given no function, it starts no timer.
    if (cron.includes(":")) throw new Error("it has a colon");
    if (!new Cron(cron, { timezone: "UTC" }).nextRun(new Date(0))) throw new Error("that time never comes");
  } catch (error) {
    const cause = messageOf(error).replace(/^CronPattern: /, "");
    report.add(["cron"], `expected a cron pattern such as "0 2 * * *": ${cause}`);
  }
}
