import { stringify } from "yaml";
import type { Api } from "../../app.js";
import { readConfigFile, sourceError } from "../../catalogue/config-file.js";
import { policySchema } from "../../core/model/rules.js";
import { policyProblems } from "../../core/policy/problems.js";
import type { Report, Suggestion } from "../../features/policy/index.js";
import { OnceoverError } from "../../lib/errors.js";
import { isJsonObject } from "../../lib/json.js";
import { check, inKnownCase, type Problem, under } from "../../lib/problems.js";
import { visibleLine } from "../../lib/text.js";
import { doneWith, paint, print } from "../output.js";
import type { Place } from "../reach/address.js";
import { withConnection } from "../reach/connect.js";
import { callLine, count } from "../view/format.js";

const PARTS = { all: "the whole policy", file: "the config file's policy", stored: "the stored policy" };
const DEEDS = { reject: "rejected", edit: "edited", respond: "answered", undo: "undone" };

type Input = Parameters<Api["policy"]["test"]>[0];

type Options = Place & Pick<Input, "since" | "until" | "replaces">;

export async function testPolicy(file: string, options: Options): Promise<number> {
  const { input, source } = await readConfigFile(file);
  const isConfig = isJsonObject(input) && "policy" in input;
  const placed = (problems: Problem[]) => sourceError(source, under(isConfig ? ["policy"] : [], problems));
  const checked = check(policySchema, inKnownCase(policySchema, isConfig ? input.policy : input));
  const problems = checked.ok ? await policyProblems(checked.value) : checked.problems;
  if (!checked.ok || problems.length > 0) throw placed(problems);

  const replaces = options.replaces ?? (isConfig ? "file" : "all");
  const request = { policy: checked.value, replaces, since: options.since, until: options.until, limit: 1000 };
  return withConnection(options, "inspect", async ({ api }) => {
    const report = await wholeReport(api, request).catch((error) => {
      throw error instanceof OnceoverError && error.code === "invalid_definition" ? placed(problemsOf(error)) : error;
    });
    for (const line of backtestLines(report, replaces)) print(line);
    return doneWith(report);
  });
}

async function wholeReport(api: Api, request: Input) {
  const report = await api.policy.test(request);
  while (report.next_cursor !== null) {
    const next = await api.policy.test({ ...request, cursor: report.next_cursor });
    report.overruled.push(...next.overruled);
    report.next_cursor = next.next_cursor;
  }
  return report;
}

/** What only the workspace can know, such as a misspelt tool. Its paths look like `rules[0].tool`. */
function problemsOf({ details }: OnceoverError): Problem[] {
  return (details.problems as { path: string; message: string }[]).map(({ path, message }) => ({
    path: (path.match(/\w+/g) ?? []).map((step) => (/^\d+$/.test(step) ? Number(step) : step)),
    message,
  }));
}

function backtestLines(report: Report, replaces: keyof typeof PARTS): string[] {
  const { questions_before, questions_after, overruled } = report;
  const head = `Replayed ${count(report.actions, "past call")}, with this in place of ${PARTS[replaces]}.`;
  const warnings = [
    ...report.unevaluated.map(
      ({ rule_id, count: calls, error, action_id }) =>
        `Rule ${rule_id} could not be evaluated on ${count(calls, "call")}, such as ${action_id}: ${error}.`,
    ),
    ...report.warnings,
  ].map((warning) => `${paint("yellow", "Warning:")} ${visibleLine(warning)}`);
  if (report.actions === 0) return [head, ...warnings];
  return [
    head,
    `  Questions saved  ${report.questions_saved}`,
    `  Questions added  ${report.questions_added}`,
    `  Newly denied     ${report.newly_denied}`,
    `  Newly allowed    ${report.newly_allowed}`,
    `People would have been asked about ${count(questions_after, "call")}, and were asked about ${questions_before}.`,
    ...warnings,
    "",
    overruled.length === 0
      ? paint("green", "It allows no call that a person stopped or changed.")
      : paint("red", `It allows ${count(overruled.length, "call")} that a person stopped or changed:`),
    ...overruled.map(({ decision, rule_id, action: { id, tool, args, original_args } }) => {
      const call = callLine(tool, original_args ?? args, 500);
      return `  ${id}  ${DEEDS[decision].padEnd(8)}  ${call}  ${paint("dim", `allowed by ${visibleLine(rule_id)}`)}`;
    }),
  ];
}

const CALLS_SHOWN = 3;

export function suggestRules({ since, until, ...place }: Omit<Options, "replaces">): Promise<number> {
  return withConnection(place, "inspect", async ({ api }) => {
    const reply = await api.policy.suggest({ since, until });
    for (const suggestion of reply.suggestions) print(`${suggestionLines(suggestion).join("\n")}\n`);
    print(
      reply.suggestions.length > 0
        ? '# None allows a call that a person stopped, changed or undid. Adopt one in the console, or put it under "rules".'
        : "No rule to suggest. One takes at least 10 like calls from 5 runs, which people all approved as they were, and which no ask rule matches.",
    );
    return doneWith(reply);
  });
}

/** YAML, so that it can be pasted into a policy. */
function suggestionLines({ rule, saved, approved, calls }: Suggestion): string[] {
  const remarks = [
    `It would have saved ${count(saved, "question")}. People approved ${approved} such calls, most lately:`,
    ...calls.slice(0, CALLS_SHOWN).map(({ action_id, summary }) => `  ${action_id}  ${visibleLine(summary)}`),
  ];
  const lines = stringify([rule], { lineWidth: 0 }).trimEnd().split("\n");
  return [...remarks.map((remark) => paint("dim", `# ${remark}`)), ...lines.map(visibleLine)];
}
