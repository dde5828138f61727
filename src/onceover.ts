import { z } from "zod";
import { assemble, NODE_ROLES, type NodeRole, type Onceover, type Parts } from "./assemble.js";
import type { ConfigSource } from "./catalogue/config-file.js";
import { redactor } from "./catalogue/secrets.js";
import { checkConfig, type OnceoverConfig } from "./config.js";
import { DEFAULT_DATA_FOLDER, ensureStoredKey, serverKeySchema } from "./core/store/data-folder.js";
import { folderOf, isDatabaseUrl, isDataPlace, MEMORY, openStore, passwordsIn } from "./core/store/open.js";
import { type Signup, signupSchema } from "./features/accounts/contract.js";
import { auditConfig } from "./features/audit/index.js";
import { claimData } from "./features/backup/index.js";
import { type Clock, idSource, shiftedClock, systemClock } from "./lib/clock.js";
import { OnceoverError } from "./lib/errors.js";
import { type Log, standardLog } from "./lib/log.js";
import { check, formatProblem } from "./lib/problems.js";

/** What belongs to a process, and so is not in a config file. */
export interface HostOptions {
  /** A folder, ":memory:", or a postgres:// URL. Default: "./.onceover". */
  data?: string;
  /** For one of several nodes on PostgreSQL. Default: "both". */
  role?: NodeRole;
  /** The owner's key for `fetch`. Default: ONCEOVER_API_KEY, or else one kept in the data folder. */
  api_key?: string;
  /** "open" lets anyone register, and get a workspace of their own. Default: "invite". */
  signup?: Signup;
  /** For tests: see `movableClock` in `onceover/testing`. */
  clock?: Omit<Clock, "elapsed"> & Partial<Clock>;
  /** Default: JSON lines on standard error. A pino logger fits. */
  log?: Log;
}

export interface OnceoverOptions extends OnceoverConfig, HostOptions {}

const WARM_RUNS = 256;

const hasMethods = (...names: string[]) =>
  z.custom(
    (value) => names.every((name) => typeof Object(value)[name] === "function"),
    `expected the methods ${names.join(", ")}`,
  );

const hostSchema = z.object({
  data: z
    .string()
    .min(1)
    .refine(
      isDataPlace,
      `expected a folder, "${MEMORY}" or a postgres:// URL, with any @, / or # in its password escaped`,
    )
    .optional(),
  role: z.enum(NODE_ROLES).optional(),
  api_key: serverKeySchema.optional(),
  ONCEOVER_API_KEY: serverKeySchema.optional(),
  signup: signupSchema.optional(),
  clock: hasMethods("now", "schedule").optional(),
  log: hasMethods("info", "warn", "error").optional(),
});

export async function createOnceover({
  data,
  role,
  api_key,
  signup,
  clock,
  log,
  ...config
}: OnceoverOptions = {}): Promise<Onceover> {
  return openOnceover({ input: config, baseDir: process.cwd() }, { data, role, api_key, signup, clock, log });
}

/** A config that has not been checked. `source` is given if it came from a file, so that errors can name lines. */
export interface GivenConfig {
  input: unknown;
  baseDir: string;
  source?: ConfigSource;
}

export async function openOnceover(
  { input, baseDir, source }: GivenConfig,
  host: HostOptions,
  { isCommand = false, listeningAt }: Pick<Parts, "isCommand" | "listeningAt"> = {},
): Promise<Onceover> {
  const { env } = process;
  const keyFromEnv = host.api_key === undefined ? env.ONCEOVER_API_KEY?.trim() || undefined : undefined;
  const checked = check(hostSchema, { ...host, ONCEOVER_API_KEY: keyFromEnv });
  if (!checked.ok) throw new OnceoverError("invalid_config", checked.problems.map(formatProblem).join("\n"));
  const otherKeys = source ? [] : ["data", "role", "api_key", "signup", "clock", "log"];
  const { config, secrets } = await checkConfig(input, { env, source, otherKeys });

  const { data = DEFAULT_DATA_FOLDER, role = "both", signup, log = standardLog() } = host;
  if (role !== "both" && !isDatabaseUrl(data)) {
    const message = `The role "${role}" needs other nodes, and so a postgres:// URL for the data. Leave the role out.`;
    throw new OnceoverError("invalid_config", message);
  }
  const folder = folderOf(data);
  const store = await openStore(data, config.limits.lease_seconds * 1000, (message) => log.info({}, message));
  const ownClock = store.cluster ? shiftedClock(store.cluster.clockOffsetMs) : systemClock;
  const clock = host.clock ? withElapsed(host.clock) : ownClock;
  try {
    const apiKey = host.api_key ?? keyFromEnv ?? (folder && ensureStoredKey(folder));
    const redact = redactor([...secrets, ...(apiKey ? [apiKey] : []), ...passwordsIn(data)]);
    const ambient = { clock, log, observers: [], redact, random: Math.random, newId: idSource(clock, Math.random) };
    await claimData(store, ambient, isCommand);
    await auditConfig(store, config, ambient, isCommand);
    return await assemble({
      config,
      ambient,
      store,
      env,
      baseDir,
      dataFolder: folder,
      apiKey,
      signup,
      role,
      isCommand,
      listeningAt,
      warmRuns: WARM_RUNS,
    });
  } catch (error) {
    await store.close();
    throw error;
  }
}

/** A clock that only tells the date is no judge of how long has passed, so the machine's does that. */
function withElapsed(given: NonNullable<OnceoverOptions["clock"]>): Clock {
  return {
    now: () => given.now(),
    schedule: (atMs, fire) => given.schedule(atMs, fire),
    elapsed: () => given.elapsed?.() ?? systemClock.elapsed(),
  };
}
