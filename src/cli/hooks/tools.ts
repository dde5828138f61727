// A coding agent's tools as the server knows them: what each is, what its approver sees, and what is kept of its result.

import { readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";
import type { Declaration } from "../../features/guard/contract.js";
import { isJsonObject, type Json, type JsonObject, toText } from "../../lib/json.js";
import { cutMiddle } from "../../lib/text.js";
import type { CodingAgent } from "./coding-agents.js";
import type { ToolEvent } from "./event.js";

/** No hook runs during a call, so there are no heartbeats. The call may also sit at the agent's own prompt. */
export const LEASE_SECONDS = 3600;
const LARGEST_FILE_BYTES = 1_000_000;
const LONGEST_RESULT = 50_000;
/** Not null, which `seen` gives for a call that was never made. */
const NOT_KEPT = "[What it found is not recorded.]";

export function isRead({ reads }: CodingAgent, { tool_name, tool_input }: ToolEvent): boolean {
  // An isolated subagent makes a worktree, or runs where there is no hook.
  return reads.includes(tool_name) && !tool_input.isolation;
}

export function declare(agent: CodingAgent, event: ToolEvent): Declaration {
  const name = event.tool_name;
  const known = { name, side_effect: isRead(agent, event) ? "read" : "write", timeout_seconds: LEASE_SECONDS } as const;
  const required = Object.hasOwn(agent.repeatable, name) ? agent.repeatable[name] : undefined;
  if (!required) return known;
  const properties = Object.fromEntries(required.map((key) => [key, { type: "string" }]));
  return { ...known, repeatable: true, input_schema: { type: "object", properties, required } };
}

/** For the rules. A command means little without the folder that it runs in. */
export function contextOf({ cwd, permission_mode, agent_type }: ToolEvent): JsonObject {
  return { cwd: cwd ?? null, permission_mode: permission_mode ?? null, subagent: agent_type ?? null };
}

export function previewOf({ tool_name, cwd }: ToolEvent, args: JsonObject): JsonObject | string {
  const path = resolve(cwd ?? "", toText(args.file_path ?? ""));
  const change = (edit: Json) => {
    const { old_string = "", new_string = "" } = isJsonObject(edit) ? edit : {};
    // A piece of a file would otherwise be said to lack the file's last newline.
    const end = [old_string, new_string].every((side) => toText(side).endsWith("\n")) ? "" : "\n";
    return { path, before: toText(old_string) + end, after: toText(new_string) + end };
  };
  const place = cwd === undefined ? "" : ` in ${cwd}`;
  switch (tool_name) {
    // Only the replaced text, so that the rest of the file, which may have secrets, stays on this machine.
    case "Edit":
      return { title: `Edit ${path}${args.replace_all ? ", at every match" : ""}`, diffs: [change(args)] };
    case "MultiEdit":
      return { title: `Edit ${path}`, diffs: [args.edits ?? []].flat().map(change) };
    case "Write":
      return previewOfWrite(path, args.content ?? "");
    case "apply_patch":
      return `Apply this patch${place}:\n${toText(args.command ?? "")}`;
    case "Bash":
    case "PowerShell":
      return `Run${place}${args.dangerouslyDisableSandbox ? ", outside the sandbox" : ""}:\n${toText(args.command ?? "")}`;
    default:
      return `Call ${tool_name}${place}.`;
  }
}

function previewOfWrite(path: string, after: Json): JsonObject {
  const replacing = (what: string) => ({ title: `Replace ${path}, ${what}`, diffs: [{ path, before: "", after }] });
  try {
    const found = statSync(path, { throwIfNoEntry: false });
    if (!found) return { title: `Create ${path}`, diffs: [{ path, before: null, after }] };
    // Reading a pipe or a device might never end.
    if (!found.isFile()) return replacing("which is not a plain file");
    if (found.size > LARGEST_FILE_BYTES) return replacing(`whose ${found.size} bytes are too many to show`);
    return { title: `Replace ${path}`, diffs: [{ path, before: readFileSync(path, "utf8"), after }] };
  } catch {
    return replacing("which cannot be read");
  }
}

/** The record says which files were read, and not what was in them. */
export function resultOf({ tool_name, tool_response = null }: ToolEvent): Json {
  if (["Read", "Grep", "NotebookRead", "view_image"].includes(tool_name)) return NOT_KEPT;
  const isWholeFile = (key: string) => /^(original|updated)_?file/i.test(key) || key === "structuredPatch";
  const result = isJsonObject(tool_response)
    ? Object.fromEntries(Object.entries(tool_response).filter(([key]) => !isWholeFile(key)))
    : tool_response;
  return toText(result).length > LONGEST_RESULT ? shortened(toText(result)) : result;
}

export const shortened = (text: string) => cutMiddle([text], LONGEST_RESULT).join("\n");
