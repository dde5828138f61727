// Adds the hooks to a coding agent's settings, or takes them out. The rest of the file stays as it was typed.

import { existsSync, mkdirSync, readFileSync, realpathSync, renameSync, statSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { applyEdits, type JSONPath, modify } from "jsonc-parser";
import { decodeWholeText } from "../../lib/decode.js";
import { DocumentFault, readJson } from "../../lib/document.js";
import { isJsonObject, type Json, type JsonObject, memberOf, stringifyJson } from "../../lib/json.js";
import { inPackage } from "../../lib/package.js";
import { visibleLine } from "../../lib/text.js";
import { doneWith, print, usageError } from "../output.js";
import { checkIsFolder, givenUrl, type Place } from "../reach/address.js";
import { shellWord } from "../view/format.js";
import { CODING_AGENTS, type CodingAgent, type CodingAgentName } from "./coding-agents.js";
import { DEFAULT_WAIT_SECONDS, SPARE_SECONDS } from "./hook.js";

interface Options extends Place {
  user?: boolean;
  file?: string;
  wait?: number;
}

const LATER_SECONDS = 30;

export function install(name: CodingAgentName, options: Options): number {
  const agent = CODING_AGENTS[name];
  const url = givenUrl(options);
  checkIsFolder(options);
  if (options.apiKey !== undefined || (url !== undefined && new URL(url).password)) {
    throw usageError(`A key is never written to settings. Set ONCEOVER_API_KEY where you start ${agent.title}.`);
  }
  const file = fileOf(agent, options);
  const is_changed = rewrite(file, agent, groupsFor(agent, { ...options, url }));
  print(`${is_changed ? "Wrote the hooks to" : "The hooks are already in"} ${visibleLine(file)}.`);
  const server = url === undefined ? "the server is running" : "ONCEOVER_API_KEY is set, and the server answers";
  print(`From now on, ${agent.title} makes no write unless ${server}.\n${agent.afterInstall}`);
  return doneWith({ file, is_changed });
}

export function uninstall(name: CodingAgentName, options: Options): number {
  const file = fileOf(CODING_AGENTS[name], options);
  const is_changed = rewrite(file, CODING_AGENTS[name], {});
  print(`${is_changed ? "Removed the hooks from" : "There are no hooks of Onceover's in"} ${visibleLine(file)}.`);
  return doneWith({ file, is_changed });
}

const fileOf = ({ settings }: CodingAgent, { file, user }: Options) =>
  resolve(file ?? (user ? settings.user() : settings.project));

/** What goes under each event. A group with no matcher takes every tool. */
function groupsFor(agent: CodingAgent, { url, data, wait }: Options): Record<string, JsonObject> {
  const words = [process.execPath, fileURLToPath(inPackage("dist/bundle/cli.js")), "hook", agent.app];
  if (url !== undefined) words.push("--url", url);
  if (data !== undefined) words.push("--data", resolve(data));
  if (wait !== undefined) words.push("--wait", String(wait));
  // The agent's own folder changes as it works, and the data is looked for from here.
  const move = url === undefined && data === undefined ? `cd ${shellWord(process.cwd())} && ` : "";
  const command = move + words.map(shellWord).join(" ");
  // Only the exit code 2 blocks, and Codex also needs a reason. In other events that code would block a prompt or a stop.
  const blocked = `{ echo "Onceover's hook failed, so the call was not made." >&2; exit 2; }`;
  const timeout = (wait ?? DEFAULT_WAIT_SECONDS) + SPARE_SECONDS;
  const before = { type: "command", command: `${command} || ${blocked}`, timeout, statusMessage: "Asking Onceover" };
  const later = { hooks: [{ type: "command", command: `${command} || exit 1`, timeout: LATER_SECONDS }] };
  return {
    PreToolUse: { hooks: [{ ...before, ...agent.failClosed }] },
    ...Object.fromEntries(agent.laterEvents.map((event) => [event, later])),
  };
}

/** Whether the file had to change. */
function rewrite(file: string, agent: CodingAgent, wanted: Record<string, JsonObject>): boolean {
  const refuse = (cause: string, line?: number) =>
    usageError(`${file}${line ? ` (line ${line})` : ""} was left as it is: ${cause}`);
  if (existsSync(file) && !statSync(file).isFile()) throw refuse("it is not a file.");
  const saved = existsSync(file)
    ? decodeWholeText(readFileSync(file), (cause, line) => refuse(`it ${cause}`, line))
    : "";
  const before = saved.trim() ? saved : "{}\n";
  let after: string;
  try {
    after = withHooks(before, agent, wanted);
  } catch (error) {
    throw error instanceof DocumentFault ? refuse(error.message, error.line) : error;
  }
  if (after === before) return false;

  mkdirSync(dirname(file), { recursive: true });
  // Through a link, as into a repository of dotfiles, and never half of it.
  const target = existsSync(file) ? realpathSync(file) : file;
  const partial = `${target}.${process.pid}.partial`;
  writeFileSync(partial, after, { mode: statSync(target, { throwIfNoEntry: false })?.mode, flush: true });
  renameSync(partial, target);
  return true;
}

function withHooks(saved: string, agent: CodingAgent, wanted: Record<string, JsonObject>): string {
  const { input, lineOf } = readJson(saved);
  if (!isJsonObject(input)) throw new DocumentFault("expected an object of settings.");
  const hooks = input.hooks ?? {};
  if (!isJsonObject(hooks)) throw new DocumentFault('"hooks" must be an object.', lineOf(["hooks"]));
  if (input.disableAllHooks === true && Object.keys(wanted).length > 0) {
    throw new DocumentFault('"disableAllHooks" would turn the hooks off. Remove it.', lineOf(["disableAllHooks"]));
  }

  let text = saved;
  const indent = /^[ \t]+(?=")/m.exec(saved)?.[0] ?? "  ";
  const formattingOptions = { insertSpaces: indent[0] === " ", tabSize: indent.length };
  const set = (path: JSONPath, value: unknown) => {
    text = applyEdits(text, modify(text, path, value, { formattingOptions }));
  };
  // As this command writes it, or as a person would type it.
  const ours = new RegExp(`(onceover|cli\\.js)['"]? hook ${agent.app}(?![\\w-])`);
  const isOurs = (handler: Json) => ours.test(String(memberOf(handler, "command")));
  const handlersOf = (group: Json) => [(memberOf(group, "hooks") ?? []) as Json].flat();

  for (const event of new Set([...Object.keys(hooks), ...Object.keys(wanted)])) {
    const [groups, group] = [hooks[event] ?? [], wanted[event]];
    if (!Array.isArray(groups)) {
      if (group) throw new DocumentFault(`"${event}" must be a list.`, lineOf(["hooks", event]));
      continue;
    }
    const present = groups.filter((one) => handlersOf(one).some(isOurs));
    if (stringifyJson(present) === stringifyJson(group ? [group] : [])) continue;
    // From the end, so that the places of the rest hold.
    for (const [at, one] of [...groups.entries()].reverse()) {
      const places = handlersOf(one).flatMap((handler, place) => (isOurs(handler) ? [place] : []));
      if (places.length > 0 && places.length === handlersOf(one).length) set(["hooks", event, at], undefined);
      else for (const place of places.reverse()) set(["hooks", event, at, "hooks", place], undefined);
    }
    if (input.hooks === null && text === saved) set(["hooks"], {});
    if (group) set(hooks[event] ? ["hooks", event, -1] : ["hooks", event], hooks[event] ? group : [group]);
    else if (groups.every((one) => handlersOf(one).length > 0 && handlersOf(one).every(isOurs))) {
      set(["hooks", event], undefined);
    }
  }
  // A fault of the editing must not reach the file.
  readJson(text);
  return text;
}
