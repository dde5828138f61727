import { Command, CommanderError, InvalidArgumentError, Option } from "commander";
import { VERSION } from "../domain/version.js";
import { EXIT, exit, reportFailure, usageError } from "./exit.js";
import { print, printJson, setUpOutput } from "./output.js";

/** Runs one command and ends the process. Only `serve` returns, once it is listening. */
export async function runCli(args: string[]): Promise<void> {
  const flags = args.includes("--") ? args.slice(0, args.indexOf("--")) : args;
  setUpOutput(flags.includes("--json"));
  let code: number | undefined;
  try {
    await buildProgram((result) => {
      code = result;
    }).parseAsync(args, { from: "user" });
  } catch (error) {
    code = error instanceof CommanderError ? reportParsing(error) : reportFailure(error);
  }
  if (code !== undefined) await exit(code);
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

const wholeNumber = (least: number, most: number) => (text: string) => {
  if (/^\d+$/.test(text.trim()) && Number(text) >= least && Number(text) <= most) return Number(text);
  throw new InvalidArgumentError(`Expected a whole number from ${least} to ${most}.`);
};

const lowerCase = (text: string) => text.trim().toLowerCase();

const oneOf =
  (...choices: string[]) =>
  (text: string) => {
    if (choices.includes(lowerCase(text))) return lowerCase(text);
    throw new InvalidArgumentError(`Expected ${choices.join(" or ")}.`);
  };

const CONFIG = ["--config <file>", "the config (default: onceover.config.* here)"] as const;
const DATA = ["--data <folder>", "the data folder (default: .onceover)"] as const;
const ANY_DATA = ["--data <place>", "the data folder (default: .onceover), or a postgres:// URL"] as const;
const NO_WAIT = ["--no-wait", "do not follow the run afterwards"] as const;
const COMMENT = ["--comment <text>", "kept with the decision"] as const;
const APPROVAL_ID = ["<id>", "an approval, or a run that has exactly one pending"] as const;

/** Each command's code is imported when it runs, so that none pays for another's. */
export function buildProgram(finish: (code: number | undefined) => void = () => {}): Command {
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
      .option("--url <url>", "a running server (or ONCEOVER_URL)")
      .option("--api-key <key>", "its key (or ONCEOVER_API_KEY)")
      .option(...DATA)
      .option("--config <file>", "for when no server runs (default: onceover.config.* here)")
      .optionsGroup("Options:");

  command("init", "write a small config that works at once")
    .option("--plugin", "also write a plugin with an agent loop of your own")
    .action(async ({ plugin }) => {
      if (plugin) finish((await import("./commands/init-plugin.js")).initPlugin());
      else finish((await import("./commands/init.js")).init());
    });

  command("check", "check the config and its MCP servers, workflow files, or the data")
    .argument("[files...]", "workflows, in JSON or YAML")
    .option(...CONFIG)
    .addOption(new Option("--data <place>", "check that this data's tables agree with its journal").conflicts("config"))
    .action(async (files, { data, ...options }) => {
      if (data === undefined) finish(await (await import("./commands/check.js")).check(files, options));
      else if (files.length > 0) throw usageError("Check either workflow files or --data.");
      else finish(await (await import("./commands/check-data.js")).checkData(data));
    });

  command("serve", "serve the HTTP API")
    .option(...CONFIG)
    .option(...ANY_DATA)
    .option("--role <role>", "on PostgreSQL: api, worker or both", oneOf("api", "worker", "both"), "both")
    .option("--host <host>", "the address to listen on", "127.0.0.1")
    .option("--port <port>", "0 picks a free one", wholeNumber(0, 65_535), 4680)
    .addOption(new Option("--signup <mode>", "open lets anyone register").choices(["invite", "open"]).default("invite"))
    .action(async (options) => (await import("./commands/serve.js")).serve(options));

  clientCommand("run", "run an agent, a workflow, a roundtable, a file of code or one tool call")
    .argument("[agent]", "may be left out if there is only one; or a .py, .js or .ts file")
    .argument("[input]", 'in quotes, or "-" to read standard input')
    .allowExcessArguments()
    .option("--agent <name>", "the agent")
    .option("--workflow <id>", "a workflow, in place of an agent")
    .option("--roundtable <id>", "a roundtable, in place of an agent")
    .option("--thread <id>", "go on with a conversation")
    .option("--tool <name>", "call one tool through the gate, with no model")
    .option("--args <json>", "the arguments for --tool, or the starting state for --workflow")
    .action(async (_agent, _input, options, { args }) =>
      finish(await (await import("./commands/run.js")).run(args, options)),
    );

  clientCommand("inbox", "list what waits for a person")
    .option("--full", "cut nothing short")
    .action(async (options) => finish(await (await import("./commands/inbox.js")).inbox(options)));

  clientCommand("approve", "approve a call, or answer a question")
    .argument(...APPROVAL_ID)
    .option("--args <json>", "run the call with these arguments instead")
    .option("--value <text>", "the answer to a question, or a result in place of the call")
    .option("--grant-calls <n>", "also allow this many later calls of the tool", wholeNumber(1, 1_000_000))
    .option("--grant-when <cel>", "only those that satisfy this condition")
    .option("--grant-scope <scope>", "in this run (the default), or any of its actor: run or actor")
    .option("--grant-seconds <n>", "for this long", wholeNumber(1, 315_360_000))
    .option(...COMMENT)
    .option(...NO_WAIT)
    .action(async (id, options) => finish(await (await import("./commands/decide.js")).approve(id, options)));

  clientCommand("reject", "reject a call, or decline a question")
    .argument(...APPROVAL_ID)
    .option("--comment <text>", "the reason, which the model is told")
    .option(...NO_WAIT)
    .action(async (id, options) => finish(await (await import("./commands/decide.js")).reject(id, options)));

  clientCommand("resolve", "say what became of an uncertain action")
    .argument("<id>", "the action")
    .argument("[outcome]", "happened, retry or abandon")
    .option("--outcome <outcome>", "the same, as an option")
    .option("--result <json>", "for happened: the result that the model gets")
    .option("--attempt <n>", "the attempt that you checked", wholeNumber(1, 1_000_000))
    .option(...COMMENT)
    .option(...NO_WAIT)
    .action(async (id, outcome, options) =>
      finish(await (await import("./commands/resolve.js")).resolve(id, outcome, options)),
    );

  clientCommand("runs", "list runs, newest first")
    .option("--status <status>", "queued, running, waiting, done, failed or cancelled")
    .option("--agent <name>", "only this agent's")
    .option("--thread <id>", "only this conversation's")
    .option("--limit <n>", "how many", wholeNumber(1, 1000), 20)
    .option("--cursor <cursor>", "go on from an earlier list")
    .action(async (options) => finish(await (await import("./commands/runs.js")).runs(options)));

  clientCommand("show", "print a run as a timeline")
    .argument("<run>", "the run")
    .option("--full", "cut nothing short")
    .action(async (id, options) => finish(await (await import("./commands/show.js")).show(id, options)));

  clientCommand("export", "write actions or decisions to standard output, oldest first")
    .argument("[what]", "actions or decisions", oneOf("actions", "decisions"), "actions")
    .option("--format <format>", "jsonl or csv", oneOf("jsonl", "csv"), "jsonl")
    .option("--status <status>", "only actions with this status", lowerCase)
    .option("--tool <name>", "only this tool's")
    .option("--side-effect <kind>", "read or write", oneOf("read", "write"))
    .option("--actor <id>", "only those made for this actor")
    .option("--decided-by <member>", "only those that this member decided: an email or id")
    .option("--since <time>", "only actions from this ISO 8601 date or time")
    .option("--until <time>", "only actions before it")
    .action(async (what, options) => finish(await (await import("./commands/export.js")).exportRecords(what, options)));

  clientCommand("test", "replay a proposed policy over past actions", command("policy", "test a policy"))
    .argument("<file>", 'a policy, or a config with a "policy" key')
    .option("--since <time>", "only actions from this ISO 8601 date or time")
    .option("--until <time>", "only actions before it")
    .option("--replaces <part>", "all, file or stored (default: file for a config, or else all)")
    .action(async (file, options) => finish(await (await import("./commands/policy.js")).testPolicy(file, options)));

  clientCommand("cancel", "cancel a run")
    .argument("<run>", "the run")
    .action(async (id, options) => finish(await (await import("./commands/cancel.js")).cancel(id, options)));

  command("mcp", "offer the gateway's tools over stdio, or wrap the MCP server that follows --")
    .argument("[command...]", "a stdio MCP server, whose calls then take the gate")
    .option("--name <name>", "the wrapped server's name in the inbox and in rules")
    .option("--ask-reads", "treat the wrapped server's tools as writes, whatever they say")
    .option("--inbox", "show how to open the wrappers' inbox")
    .option("--stop", "stop the server that was started on demand")
    .addOption(new Option("--background").hideHelp())
    .optionsGroup("Where:")
    .option("--url <url>", "a running server (or ONCEOVER_URL)")
    .option("--api-key <key>", "its key (or ONCEOVER_API_KEY)")
    .option("--data <folder>", "the data folder (default: ~/.onceover-mcp for wrappers, or else .onceover)")
    .option("--config <file>", "for a server that is started on demand")
    .action(async (words, options) => finish(await (await import("./commands/mcp.js")).mcp(words, options)));

  clientCommand("password", "reset an account's password, and end its sessions")
    .argument("<email>", "the account")
    .option("--stdin", "read the new password from standard input, in place of making one")
    .action(async (email, options) => finish(await (await import("./commands/password.js")).password(email, options)));

  command("backup", "copy all the data to one file, while it is being served")
    .argument("<file>", "a new file")
    .option(...ANY_DATA)
    .option("--url <url>", "a running server (or ONCEOVER_URL)")
    .option("--api-key <key>", "its own key (or ONCEOVER_API_KEY)")
    .action(async (file, options) => finish(await (await import("./commands/backup.js")).backup(file, options)));

  command("restore", "fill a new folder or an empty database from a backup, and hold its writes")
    .argument("<file>", "the backup")
    .option(...ANY_DATA)
    .action(async (file, options) => finish(await (await import("./commands/restore.js")).restore(file, options)));

  clientCommand("hold", "say whether writes are held after a restore")
    .option("--lift", "lift the hold, as an owner")
    .action(async (options) => finish(await (await import("./commands/hold.js")).hold(options)));

  command("move", "move a stopped server's data folder to PostgreSQL")
    .argument("<url>", "an empty database")
    .option(...DATA)
    .action(async (url, options) => finish(await (await import("./commands/restore.js")).move(url, options)));

  command("rotate-key", "encrypt the stored secrets under ONCEOVER_NEW_SECRET_KEY")
    .option(...ANY_DATA)
    .action(async (options) => finish(await (await import("./commands/rotate-key.js")).rotate(options)));

  return program;
}
