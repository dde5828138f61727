import { Command, CommanderError, InvalidArgumentError, Option } from "commander";
import { VERSION } from "../lib/package.js";
import { EXIT, exit, print, printJson, reportFailure, setUpOutput, usageError } from "./output.js";

const CONFIG = ["--config <file>", "the config file (default: onceover.config.* here)"] as const;
const DATA = ["--data <folder>", "the data folder (default: .onceover)"] as const;
const ANY_DATA = ["--data <place>", "the data folder (default: .onceover), or a postgres:// URL"] as const;
const SERVER_URL = ["--url <url>", "a running server (or ONCEOVER_URL)"] as const;
const API_KEY = ["--api-key <key>", "a key for that server (or ONCEOVER_API_KEY)"] as const;
const APPROVAL_ID = ["<id>", "an approval, or a run whose first approval is the only one pending"] as const;
const MORE_IDS = ["[more...]", "further approvals, of any runs; each stands or fails alone"] as const;
const COMMENT = ["--comment <text>", "a remark, kept with the decision"] as const;
const NO_WAIT = ["--no-wait", "do not follow the run afterwards"] as const;
const FULL = ["--full", "show long values whole"] as const;
const SINCE = ["--since <time>", "only actions from this ISO 8601 date or time"] as const;
const UNTIL = ["--until <time>", "only actions before this date or time"] as const;
const CODING_AGENTS = ["claude-code", "codex"] as const;
const RUN_STATUSES = ["queued", "running", "waiting", "done", "failed", "cancelled"];

/** Runs one command and ends the process. Only `serve` returns, once it is listening. */
export async function runCli(args: string[]): Promise<void> {
  const flags = args.includes("--") ? args.slice(0, args.indexOf("--")) : args;
  setUpOutput(flags.includes("--json"));
  try {
    await buildProgram().parseAsync(args, { from: "user" });
  } catch (error) {
    await exit(error instanceof CommanderError ? reportParsing(error) : reportFailure(error));
  }
}

function reportParsing({ code, exitCode, message }: CommanderError): number {
  if (code === "commander.version") {
    print(VERSION);
    printJson({ version: VERSION });
  }
  if (exitCode === 0) return EXIT.done;
  const cause = code === "commander.help" ? "Name a command." : message.replace(/^error: /, "");
  return reportFailure(usageError(`${cause}\nAdd --help to see the usage.`));
}

/** Each command's code is imported when it runs, so that none pays for another's. */
export function buildProgram(): Command {
  const program = new Command("onceover")
    .description("AI agents that ask first and act once.")
    .version(VERSION)
    .option("--json", "print one JSON document, for errors too")
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({
      outputError: () => {},
      writeOut: (text) => text === `${VERSION}\n` || process.stdout.write(text),
    })
    .addHelpText("after", "\nExit codes: 0 done, 1 failed, 2 bad usage or config, 3 the run is waiting.")
    .exitOverride();
  const command = (name: string, description: string) => program.command(name).description(description);
  const clientCommand = (name: string, description: string, parent: Command = program) =>
    parent
      .command(name)
      .description(description)
      .optionsGroup("Where:")
      .option(...SERVER_URL)
      .option(...API_KEY)
      .option(...DATA)
      .option("--config <file>", "the config file, used when no server is running (default: onceover.config.* here)")
      .optionsGroup("Options:");

  command("init", "write a small config that works at once")
    .option("--plugin", "also write a plugin with an agent loop of your own")
    .action(async ({ plugin }) => {
      if (plugin) return exit((await import("./commands/init-plugin.js")).initPlugin());
      return exit((await import("./commands/init.js")).init());
    });

  command("check", "check the config and its MCP servers, workflow files, or the data")
    .argument("[files...]", "workflow files to check, in JSON or YAML")
    .option(...CONFIG)
    .addOption(
      new Option("--data <place>", "check that this data's tables agree with its journal and its hash chain").conflicts(
        "config",
      ),
    )
    .addOption(new Option("--models", "also ask each of the config's models for one small tool call").conflicts("data"))
    .action(async (files, { data, ...options }) => {
      if (files.length > 0 && options.models) throw usageError("Check either workflow files or --models.");
      if (data === undefined) return exit(await (await import("./commands/check.js")).check(files, options));
      if (files.length > 0) throw usageError("Check either workflow files or --data.");
      return exit(await (await import("./commands/check-data.js")).checkData(data));
    });

  command("serve", "serve the console and the HTTP API, and keep runs going")
    .option(...CONFIG)
    .option(...ANY_DATA)
    .addOption(choice("--role <role>", "this node's job, on PostgreSQL", ["api", "worker", "both"]).default("both"))
    .option("--host <host>", "the address to listen on", "127.0.0.1")
    .option("--port <port>", "the port to listen on; 0 picks a free one", wholeNumber(0, 65_535), 4680)
    .addOption(
      choice("--signup <mode>", "who may register: the invited, or anyone", ["invite", "open"]).default("invite"),
    )
    .action(async (options) => (await import("./commands/serve.js")).serve(options));

  clientCommand("run", "run an agent, a workflow, a roundtable, a file of code, a plan or one tool call")
    .argument("[agent]", "an agent, which may be left out if there is only one, or a .py, .js or .ts file")
    .argument("[input]", 'the message, in quotes, or "-" to read standard input')
    .allowExcessArguments()
    .option("--agent <name>", "the agent, in place of the first argument")
    .option("--workflow <id>", "run a workflow, in place of an agent")
    .option("--roundtable <id>", "run a roundtable, in place of an agent")
    .option("--thread <id>", "go on with this thread's conversation")
    .option("--tool <name>", "call one tool through the gate, with no model")
    .option("--plan <file>", "carry out a plan, in JSON or YAML, under one approval")
    .option("--args <json>", "the arguments for --tool, or the starting state for --workflow")
    .action(async (_agent, _input, options, { args }) =>
      exit(await (await import("./commands/run.js")).run(args, options)),
    );

  clientCommand("inbox", "list the approvals and uncertain actions that wait for a person")
    .option(...FULL)
    .action(async (options) => exit(await (await import("./commands/inbox.js")).inbox(options)));

  clientCommand("approve", "approve a call, or answer a question")
    .argument(...APPROVAL_ID)
    .argument(...MORE_IDS)
    .option("--args <json>", "run the call with these arguments instead")
    .option("--step <id>", "the step of a plan that --args is for")
    .option("--strike <id>", "leave this step of a plan out; repeatable", listed)
    .option("--preview", "with --args or --strike: show what the edit would do, and decide nothing")
    .option("--value <text>", "the answer to a question, or a result in place of the call")
    .option("--grant-calls <n>", "also allow this many later calls of the tool", wholeNumber(1, 1_000_000))
    .option("--grant-when <cel>", "limit the grant to calls that satisfy this CEL condition")
    .addOption(
      choice("--grant-scope <scope>", "grant in this run (the default), or in any run of its actor", ["run", "actor"]),
    )
    .option("--grant-seconds <n>", "end the grant after this many seconds", wholeNumber(1, 315_360_000))
    .option(...COMMENT)
    .option(...NO_WAIT)
    .action(async (id, more, options) => exit(await (await import("./commands/decide.js")).approve(id, more, options)));

  clientCommand("reject", "reject a call, or decline a question")
    .argument(...APPROVAL_ID)
    .argument(...MORE_IDS)
    .option("--comment <text>", "the reason, which the model is told")
    .option(...NO_WAIT)
    .action(async (id, more, options) => exit(await (await import("./commands/decide.js")).reject(id, more, options)));

  clientCommand("resolve", "say what became of an uncertain action")
    .argument("<id>", "the action's id")
    .argument("[outcome]", "happened, retry or abandon")
    .option("--outcome <outcome>", "the outcome, in place of the argument")
    .option("--result <json>", "for happened: the result that the model gets")
    .option("--attempt <n>", "the attempt that you checked; needed to retry more than once", wholeNumber(1, 1_000_000))
    .option(...COMMENT)
    .option(...NO_WAIT)
    .action(async (id, outcome, options) =>
      exit(await (await import("./commands/resolve.js")).resolve(id, outcome, options)),
    );

  clientCommand("undo", "reverse an action, or a run's writes from the latest to the first")
    .argument("<id>", "the id of the action or the run")
    .option("--why <text>", "the reason, which approvers are shown")
    .action(async (id, options) => exit(await (await import("./commands/undo.js")).undo(id, options)));

  clientCommand("runs", "list runs, newest first")
    .addOption(choice("--status <status>", "only runs with this status", RUN_STATUSES))
    .option("--agent <name>", "only this agent's runs")
    .option("--thread <id>", "only this thread's runs")
    .option("--limit <n>", "how many to list", wholeNumber(1, 1000), 20)
    .option("--cursor <cursor>", "go on from where an earlier list ended")
    .action(async (options) => exit(await (await import("./commands/runs.js")).runs(options)));

  clientCommand("show", "print a run as a timeline")
    .argument("<run>", "the run's id")
    .option(...FULL)
    .action(async (id, options) => exit(await (await import("./commands/runs.js")).show(id, options)));

  clientCommand("export", "write actions or decisions to standard output, oldest first")
    .argument("[what]", "actions or decisions", oneOf(["actions", "decisions"]), "actions")
    .addOption(choice("--format <format>", "how to write them", ["jsonl", "csv"]).default("jsonl"))
    .option("--status <status>", "only actions with this status", lowerCase)
    .option("--tool <name>", "only this tool's actions")
    .addOption(choice("--side-effect <kind>", "only reads, or only writes", ["read", "write"]))
    .option("--actor <id>", "only actions made for this actor")
    .option("--decided-by <member>", "only actions that this member decided: an email or id")
    .option(...SINCE)
    .option(...UNTIL)
    .action(async (what, options) => exit(await (await import("./commands/export.js")).exportRecords(what, options)));

  const audit = command("audit", "export the record as a hash chain, and verify an export");
  clientCommand("export", "write the record to standard output as JSON lines, with a signed head last", audit).action(
    async (options) => exit(await (await import("./commands/audit.js")).exportChain(options)),
  );
  clientCommand("head", "print the hash that the record ends in, to note it somewhere else", audit).action(
    async (options) => exit(await (await import("./commands/audit.js")).showHead(options)),
  );
  audit
    .command("verify")
    .description("check an export with no server, and name the first entry that was changed, dropped or moved")
    .argument("<file>", 'a file that "audit export" wrote, or "-" to read standard input')
    .option("--head <hash>", "also require this head, which was noted earlier", hexDigits)
    .option("--key <key>", "also require that this public key signed it", hexDigits)
    .action(async (file, options) => exit(await (await import("./commands/audit.js")).verifyExport(file, options)));

  const policy = command("policy", "try a policy before it is put in force");
  clientCommand("test", "replay a proposed policy over past actions", policy)
    .argument("<file>", 'a policy, or a config with a "policy" key')
    .option(...SINCE)
    .option(...UNTIL)
    .addOption(
      choice(
        "--replaces <part>",
        "which part of the present policy it replaces (default: file for a config, or else all)",
        ["all", "file", "stored"],
      ),
    )
    .action(async (file, options) => exit(await (await import("./commands/policy.js")).testPolicy(file, options)));

  clientCommand("suggest", "propose allow rules from past decisions", policy)
    .option(...SINCE)
    .option(...UNTIL)
    .action(async (options) => exit(await (await import("./commands/policy.js")).suggestRules(options)));

  const tools = command("tools", "store HTTP tools");
  clientCommand("import", "preview the tools of an OpenAPI or Swagger document, and then store them", tools)
    .argument("<path>", "the document, or a folder that has it and the files that it refers to")
    .option("--only <operation>", 'a name, "GET /orders" or "tag:Orders", in which * is any text; repeatable', listed)
    .option("--credential <scheme=secret>", "such as bearerAuth=secret://KEY; repeatable", listed)
    .option("--header <header>", 'for every tool, such as "X-Key: secret://KEY"; repeatable', listed)
    .option("--base-url <url>", "in place of the document's server")
    .option("--prefix <text>", "put before each tool's name")
    .option("--replace", "replace stored tools of the same names")
    .option("--yes", "store them without asking")
    .action(async (path, options) =>
      exit(await (await import("./commands/import-tools.js")).importTools(path, options)),
    );

  clientCommand("cancel", "cancel a run, and all the runs under it")
    .argument("<run>", "the run's id")
    .action(async (id, options) => exit(await (await import("./commands/runs.js")).cancel(id, options)));

  const mcp = command("mcp", "offer the gateway's tools over stdio, or wrap the MCP server that follows --")
    .argument("[command...]", "a stdio MCP server, whose calls then take the gate")
    .option("--name <name>", "the wrapped server's name in the inbox and in rules")
    .option("--ask-reads", "treat the wrapped server's tools as writes, whatever they say")
    .option("--inbox", "show how to open the wrappers' inbox")
    .option("--stop", "stop the server that was started on demand")
    .addOption(new Option("--background").hideHelp())
    .addOption(new Option("--start").hideHelp())
    .optionsGroup("Where:")
    .option(...SERVER_URL)
    .option(...API_KEY)
    .option("--data <folder>", "the data folder (default: ~/.onceover-mcp for wrappers, or else .onceover)")
    .option("--config <file>", "the config file, for a server that is started on demand")
    .action(async (words, options) => exit(await (await import("./commands/mcp.js")).mcp(words, options)));
  // These take their "Where" flags from `mcp`.
  mcp
    .command("login")
    .description("sign in to an MCP server that uses OAuth")
    .argument("<name>", "the server's name")
    .option("--port <port>", "the port that the browser comes back to; 0 picks a free one", wholeNumber(0, 65_535), 0)
    .action(async (name, _options, self) =>
      exit(await (await import("./commands/mcp-login.js")).login(name, self.optsWithGlobals())),
    );
  mcp
    .command("logout")
    .description("sign out of such a server")
    .argument("<name>", "the server's name")
    .action(async (name, _options, self) =>
      exit(await (await import("./commands/mcp-login.js")).logout(name, self.optsWithGlobals())),
    );

  const hook = command("hook", "guard a coding agent's tools, through its hooks");
  const hookCommand = (name: string, description: string) =>
    hook
      .command(name)
      .description(description)
      .option("--wait <seconds>", "how long a hook waits for a person (default: 540)", wholeNumber(0, 604_800))
      .optionsGroup("Where:")
      .option(...SERVER_URL)
      .option(...API_KEY)
      .option(...DATA)
      .optionsGroup("Options:");
  const withSettings = (changer: Command) =>
    changer
      .argument("<agent>", CODING_AGENTS.join(" or "), oneOf([...CODING_AGENTS]))
      .option("--user", "in your own settings, for every project, in place of this project's")
      .addOption(new Option("--file <file>", "in this file of settings").conflicts("user"));
  withSettings(hookCommand("install", "add the hooks to a coding agent's settings")).action(async (name, options) =>
    exit((await import("./hooks/install.js")).install(name, options)),
  );
  withSettings(hook.command("uninstall").description("take the hooks out of its settings")).action(
    async (name, options) => exit((await import("./hooks/install.js")).uninstall(name, options)),
  );
  for (const name of CODING_AGENTS) {
    hookCommand(name, `answer one hook event of ${name}, from standard input`).action(async (options) =>
      exit(await (await import("./commands/hook.js")).hook(name, options)),
    );
  }

  clientCommand("password", "reset an account's password, and end its sessions")
    .argument("<email>", "the account's email")
    .option("--stdin", "read the new password from standard input, in place of making one")
    .action(async (email, options) => exit(await (await import("./commands/password.js")).password(email, options)));

  command("backup", "copy all the data to one file, while it is being served")
    .argument("<file>", "where to write the backup; it must not exist")
    .option(...ANY_DATA)
    .option(...SERVER_URL)
    .option("--api-key <key>", "that server's own key, not a member's (or ONCEOVER_API_KEY)")
    .action(async (file, options) => exit(await (await import("./commands/backup.js")).backup(file, options)));

  command("restore", "fill a new folder or an empty database from a backup, and hold its writes")
    .argument("<file>", "a file that backup wrote")
    .option(...ANY_DATA)
    .action(async (file, options) => exit(await (await import("./commands/restore.js")).restore(file, options)));

  clientCommand("hold", "say whether writes are held, or place or lift a hold")
    .option("--place", "make every write ask a person, at once and on every node")
    .option("--lift", "lift one hold")
    .option("--agent <name>", "only this agent's writes, with those of its sub-agents and cells")
    .option("--tool <name>", "only this tool's writes; * stands for any text")
    .option("--app <name>", "only this guarded app's writes")
    .option("--reason <text>", "why, for everyone to see")
    .option("--kind <kind>", "placed or restore: which hold on all writes to lift, if there are both")
    .action(async (options) => exit(await (await import("./commands/hold.js")).hold(options)));

  command("move", "move a stopped server's data folder to PostgreSQL")
    .argument("<url>", "the postgres:// URL of an empty database")
    .option(...DATA)
    .action(async (url, options) => exit(await (await import("./commands/restore.js")).move(url, options)));

  command("rotate-key", "encrypt the stored secrets under ONCEOVER_NEW_SECRET_KEY")
    .option(...ANY_DATA)
    .action(async (options) => exit(await (await import("./commands/rotate-key.js")).rotate(options)));

  return program;
}

const wholeNumber = (least: number, most: number) => (text: string) => {
  if (/^\d+$/.test(text.trim()) && Number(text) >= least && Number(text) <= most) return Number(text);
  throw new InvalidArgumentError(`Expected a whole number from ${least} to ${most}.`);
};

const listed = (text: string, before: string[] = []) => [...before, text];

const lowerCase = (text: string) => text.trim().toLowerCase();

function hexDigits(text: string): string {
  if (/^[\da-f]{64}$/.test(lowerCase(text))) return lowerCase(text);
  throw new InvalidArgumentError('Expected 64 hex digits, as "onceover audit head" prints.');
}

/** Unlike commander's own check, it takes any letter case. */
const oneOf = (choices: string[]) => (text: string) => {
  if (choices.includes(lowerCase(text))) return lowerCase(text);
  throw new InvalidArgumentError(`Expected ${choices.slice(0, -1).join(", ")} or ${choices.at(-1)}.`);
};

const choice = (flags: string, description: string, choices: string[]) =>
  new Option(flags, description).choices(choices).argParser(oneOf(choices));
