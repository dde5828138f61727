import { z } from "zod";
import { BUILT_IN_PROVIDERS } from "./adapters/models/providers.js";
import type { ToolDefinition } from "./adapters/tools/tool-config.js";
import { FEATURES } from "./app.js";
import { baseSchema, type Config, type ConfigSection, keysOf, type Names, type Unchecked } from "./catalogue/config.js";
import { type ConfigSource, configError, type PlacedProblem } from "./catalogue/config-file.js";
import { meaningProblems } from "./catalogue/config-meaning.js";
import { expandVariables } from "./catalogue/config-variables.js";
import { readPastedServers } from "./catalogue/pasted-servers.js";
import { installedRunners, readPlugins } from "./catalogue/plugins.js";
import { findSecrets, redactor } from "./catalogue/secrets.js";
import type { Environment } from "./core/model/ambient.js";
import { isJsonObject } from "./lib/json.js";
import { check, formatPath, inKnownCase } from "./lib/problems.js";

type ShapeOf<List> = List extends readonly [{ config: { shape: infer Own } }, ...infer Rest]
  ? Own & ShapeOf<Rest>
  : unknown;
type Shape = typeof baseSchema.shape & ShapeOf<typeof FEATURES>;

const SECTIONS: ConfigSection[] = FEATURES.map(({ config }) => config);

/** The order of the reference and of errors. A key that is not here comes last. */
const ORDER =
  `providers tools mcp_servers agents plugins workflows roundtables policy gateway guarded_apps telemetry channels prices
  limits allowed_hosts retention_days audit_retention_days auth trusted_proxies public_url base_path`.split(/\s+/);

/** The whole config: the catalogue's keys, and those of each feature. */
export const configSchema = z.strictObject(
  inOrder(Object.assign({}, baseSchema.shape, ...SECTIONS.map(({ shape }) => shape))),
);

function inOrder(shape: Shape): Shape {
  return Object.assign(Object.fromEntries(ORDER.filter((key) => key in shape).map((key) => [key, undefined])), shape);
}

type Typed = z.input<z.ZodObject<Shape, z.core.$strict>>;

export interface OnceoverConfig extends Omit<Typed, "tools" | "plugins" | "mcp_servers"> {
  /** Servers by name, or the path of another MCP client's file, or a list of either. */
  mcp_servers?: Typed["mcp_servers"] | string | readonly (NonNullable<Typed["mcp_servers"]> | string)[];
  /** Each is the folder of a plugin, or a folder of those. */
  plugins?: readonly string[];
  tools?: readonly ToolDefinition[];
}

/** Only adds types. */
export function defineConfig(config: OnceoverConfig): OnceoverConfig {
  return config;
}

interface CheckOptions {
  env: Environment;
  source?: ConfigSource | undefined;
  /** Top-level keys that the caller has already taken out. They serve only as suggestions. */
  otherKeys?: readonly string[];
}

/** Rejects with one `invalid_config` that lists every problem. `secrets` are the values that must never be shown. */
export async function checkConfig(
  typed: unknown,
  { env, source, otherKeys = [] }: CheckOptions,
): Promise<{ config: Config; secrets: string[] }> {
  if (!isJsonObject(typed) || typed instanceof Promise) {
    const message = 'expected a plain object, with keys such as "agents" and "tools"';
    throw configError(source?.file, [{ path: [], message, line: source?.lineOf([]) }]);
  }
  const pasted = await readPastedServers(typed.mcp_servers, env, source?.file);
  const input: Unchecked = inKnownCase(configSchema, { ...typed, mcp_servers: pasted.servers });
  const expanded = expandVariables(input, env, Object.assign({}, ...SECTIONS.map(({ variables }) => variables)));
  const secrets = findSecrets(expanded.texts, env);
  const [plugins, pluginProblems] = await readPlugins(input.plugins, source?.file);
  const names = { ...namesIn(input), runners: installedRunners(plugins) };
  const read = await Promise.all(SECTIONS.flatMap((section) => section.read?.(input, names, source?.file) ?? []));
  const whole = Object.assign({ ...expanded.input, plugins }, ...read.map(({ values }) => values));
  const shaped = check(schemaSuggesting(otherKeys), whole);
  const ofFeatures = SECTIONS.flatMap((section) => section.problems?.(expanded.input, names) ?? []);
  // A URL whose variable is missing is one fault, not two.
  const unexpanded = new Set(expanded.problems.map(({ path }) => formatPath(path)));
  const problems: PlacedProblem[] = [
    ...expanded.problems,
    ...(shaped.ok ? [] : shaped.problems.filter(({ path }) => !unexpanded.has(formatPath(path)))),
    ...(await meaningProblems(expanded.input, names, ofFeatures)),
    ...pluginProblems,
    ...pasted.problems,
    ...read.flatMap((one) => one.problems),
  ];
  if (shaped.ok && problems.length === 0) return { config: shaped.value, secrets };

  const redact = redactor(secrets);
  const placed = problems.map(pasted.relocate).map(({ file, line, path, message }) => ({
    file,
    path: path.map((step) => (typeof step === "string" ? redact(step) : step)),
    message: redact(message),
    line: file ? line : source?.lineOf(path),
  }));
  throw configError(source?.file, placed);
}

export function namesIn(config: object): Names {
  const input: Unchecked = config;
  const tools: unknown[] = Array.isArray(input.tools) ? input.tools : [];
  const ofFeatures: Partial<Names> = Object.assign({}, ...SECTIONS.map((section) => section.names?.(input)));
  return {
    providers: [...new Set([...keysOf(input.providers), ...BUILT_IN_PROVIDERS])],
    tools: tools.map((tool) => (isJsonObject(tool) && typeof tool.name === "string" ? tool.name : undefined)),
    servers: [...keysOf(input.mcp_servers), ...(ofFeatures.wrappers ?? [])],
    agents: keysOf(input.agents),
    channels: [],
    ...ofFeatures,
  };
}

function schemaSuggesting(otherKeys: readonly string[]): z.ZodType<Config> {
  const absent = z.undefined("is not a key of the config").optional();
  return z.strictObject({ ...Object.fromEntries(otherKeys.map((key) => [key, absent])), ...configSchema.shape });
}
