import { basename } from "node:path";
import { findProvider } from "../../adapters/models/models.js";
import { WEBHOOK_OUT } from "../../adapters/tools/tool-config.js";
import type { Config } from "../../catalogue/config.js";
import {
  configError,
  fileError,
  findConfigFile,
  type PlacedProblem,
  sourceError,
} from "../../catalogue/config-file.js";
import { redactor } from "../../catalogue/secrets.js";
import { Toolbox } from "../../catalogue/toolbox.js";
import { namesIn } from "../../config.js";
import type { Member } from "../../core/model/caller.js";
import type { Policy } from "../../core/model/rules.js";
import { ruleWarnings } from "../../core/policy/lints.js";
import { canMatchUnder, matchesGlob } from "../../core/policy/policy.js";
import { unfitRules } from "../../core/policy/problems.js";
import { withOperator } from "../../core/policy/votes.js";
import { unfitQuestions } from "../../features/policy/index.js";
import type { Workflow } from "../../features/workflows/contract.js";
import { checkDrafts, type Draft, fileDraft } from "../../features/workflows/index.js";
import { messageOf, OnceoverError } from "../../lib/errors.js";
import { type Problem, quote, suggest } from "../../lib/problems.js";
import { visibleLine } from "../../lib/text.js";
import { doneWith, EXIT, paint, print, printJson } from "../output.js";
import { allPages } from "../pages.js";
import { bareAmbient } from "../reach/bare-ambient.js";
import { configFileOf, loadConfig } from "../reach/load-config.js";
import { count } from "../view/format.js";
import { checkModels, modelUses } from "./check-models.js";

const noSecret = async (reference: string): Promise<never> => {
  throw new OnceoverError("not_found", `"check" opens no data, so it cannot read ${reference}.`);
};

/** Reads no data but the members, and calls no tool. It calls the models only if asked to. */
export async function check(files: string[], options: { config?: string; models?: boolean }): Promise<number> {
  if (files.length > 0) return checkWorkflowFiles(files, options.config);
  const file = configFileOf(options.config);
  const { given, config, secrets } = await loadConfig(file);
  const ambient = bareAmbient(redactor(secrets));
  // Their tokens are in the data.
  const guarded = Object.keys(config.mcp_servers).filter((name) => config.mcp_servers[name]?.oauth);
  const mcp_servers = Object.fromEntries(
    Object.entries(config.mcp_servers).filter(([name]) => !guarded.includes(name)),
  );
  const toolbox = new Toolbox({ ...config, mcp_servers }, { ambient, baseDir: given.baseDir }, noSecret);
  const { tools, unavailable } = await toolbox.list(["*"], () => true).finally(() => toolbox.close());
  const names = tools.map(({ spec }) => spec.name);

  const unlisted = [...unavailable.map(({ server }) => server), ...guarded, ...config.gateway.wrappers];
  const isKnowable = (glob: string) => !unlisted.some((server) => canMatchUnder(glob, `${server}.`));
  const problems: Problem[] = [
    ...unavailable.map(({ server, message }) => ({ path: ["mcp_servers", server], message })),
    ...globsIn(config)
      .filter(({ glob }) => glob !== "*" && isKnowable(glob) && !names.some((name) => matchesGlob(glob, name)))
      // A rule may also name the tool that a workflow's webhooks are sent with.
      .filter(({ glob, path }) => path.at(-1) !== "tool" || !matchesGlob(glob, WEBHOOK_OUT))
      .map(({ path, glob }) => ({ path, message: `${quote(glob)} matches no tool. ${suggest(glob, names)}` })),
  ];
  // Checked once more, now that the MCP servers have said which tools they have.
  const drafts = Object.entries(config.workflows).map(([id, input]): Draft => {
    return { id, input, place: ({ path, message }) => ({ path: ["workflows", id, ...path], message }) };
  });
  const known = { ...namesIn(config), tools: names, servers: unlisted };
  const checked = await checkDrafts(drafts, known);
  problems.push(...checked.problems);
  problems.push(...config.plugins.broken.map(({ message }) => ({ path: ["plugins"], message })));
  if (problems.length > 0) throw sourceError(given.source, problems);

  const agents = Object.keys(config.agents);
  const servers = Object.keys(config.mcp_servers);
  const workflows = Object.values(checked.workflows);
  const uses = modelUses(config, workflows);
  const warnings = [
    ...guarded.map(
      (name) => `The tools of "${name}" were not checked, since it needs a sign-in: onceover mcp login ${name}`,
    ),
    ...missingKeys(config, options.models ? [] : uses),
    ...(await unfitApprovers(config, workflows)),
  ];
  const specs = tools.map(({ spec }) => spec);
  warnings.push(...(await ruleWarnings(config.policy, specs, "policy.", config.policy.write_policy)));
  for (const [name, { policy = {} }] of Object.entries(config.agents)) {
    warnings.push(...(await ruleWarnings(policy, specs, `agents.${name}.policy.`)));
  }
  const totals = [count(agents.length, "agent"), count(names.length, "tool"), count(servers.length, "MCP server")];
  if (drafts.length > 0) totals.push(count(drafts.length, "workflow"));
  if (config.plugins.plugins.length > 0) totals.push(count(config.plugins.plugins.length, "plugin"));
  print(`${visibleLine(file)} is ${paint("green", "valid")}: ${totals.join(", ")}.`);
  for (const warning of warnings) print(`${paint("yellow", "Warning:")} ${visibleLine(warning)}`);
  const models = options.models ? await checkModels(config, uses, ambient) : undefined;
  const ok = models?.every((probe) => probe.ok) ?? true;
  printJson({ ok, config: file, agents, tools: names, mcp_servers: servers, warnings, models });
  return ok ? EXIT.done : EXIT.failed;
}

function toolListsOf(agent: Config["agents"][string]): Record<string, string[]> {
  if ("runner" in agent) return { allowed_tools: agent.allowed_tools };
  return { tools: agent.tools, excluded_tools: agent.excluded_tools };
}

function globsIn({ agents, policy }: Config) {
  const inRules = (base: Problem["path"], { rules = [] }: Policy = {}) =>
    rules.map(({ tool = "*" }, index) => ({ path: [...base, "policy", "rules", index, "tool"], glob: tool }));
  const inAgents = Object.entries(agents).flatMap(([name, agent]) => [
    ...Object.entries(toolListsOf(agent)).flatMap(([key, globs]) =>
      globs.map((glob, index) => ({ path: ["agents", name, key, index], glob })),
    ),
    ...inRules(["agents", name], agent.policy),
  ]);
  return [...inAgents, ...inRules([], policy)];
}

/** Only warnings, since a config is often checked where its keys are not. */
function missingKeys({ providers }: Config, uses: { model: string }[]): string[] {
  return uses.flatMap(({ model }) => {
    try {
      findProvider(model.slice(0, model.indexOf(":")), providers, process.env);
      return [];
    } catch (error) {
      return `${model}: ${messageOf(error)}`;
    }
  });
}

/** The files may name each other, and what the config has, if there is one. No MCP server is started. */
async function checkWorkflowFiles(given: string[], namedConfig: string | undefined): Promise<number> {
  const files = [...new Set(given)];
  const mistaken = files.find((file) => basename(file).toLowerCase().startsWith("onceover.config."));
  if (mistaken) throw fileError(mistaken, "this is a config, not a workflow. Name it with --config.");
  const configFile = namedConfig ?? findConfigFile(".");
  const config = configFile === undefined ? undefined : (await loadConfig(configFile)).config;

  const problems: PlacedProblem[] = [];
  const drafts: Draft[] = [];
  for (const file of files) drafts.push(...(await fileDraft(file, problems)));
  const checked = await checkDrafts(drafts, namesIn(config ?? {}), config?.workflows);
  if (problems.length + checked.problems.length > 0) throw configError(undefined, [...problems, ...checked.problems]);

  for (const file of files) print(`${visibleLine(file)} is ${paint("green", "valid")}.`);
  return doneWith({ ok: true, config: configFile ?? null, workflows: Object.keys(checked.workflows) });
}

/** Where a config names approvers whom too few members fit. The members are read only if it needs any. */
async function unfitApprovers({ policy, agents }: Config, workflows: Workflow[]): Promise<string[]> {
  const among = (members: Member[]) => [
    ...unfitRules(policy, members, "policy."),
    ...Object.entries(agents).flatMap(([name, agent]) =>
      unfitRules(agent.policy ?? {}, members, `agents.${name}.policy.`, policy.default_approvers),
    ),
    ...workflows.flatMap((workflow) => unfitQuestions(workflow, members, `workflows.${workflow.id}.`)),
  ];
  const withNone = among(withOperator([]));
  if (withNone.length === 0) return [];
  try {
    return among(withOperator(await readMembers()));
  } catch (error) {
    if (error instanceof OnceoverError && error.code === "not_found") return withNone;
    return [`The approvers were not checked, since the members could not be read: ${messageOf(error)}`];
  }
}

async function readMembers(): Promise<Member[]> {
  let members: Member[] = [];
  const { withConnection } = await import("../reach/connect.js");
  await withConnection({}, "read", async ({ api }) => {
    members = await allPages("members", (page) => api.members.list(page));
    return EXIT.done;
  });
  return members;
}
