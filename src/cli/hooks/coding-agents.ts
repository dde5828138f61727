// All that differs between the coding agents, by https://code.claude.com/docs/en/hooks and
// https://developers.openai.com/codex/hooks.

import { homedir } from "node:os";
import { join } from "node:path";
import { isJsonObject, type Json, type JsonObject, memberOf, toText } from "../../lib/json.js";

/** The keys of an answer's `hookSpecificOutput`. With none, the agent's own rules decide. */
export interface Verdict {
  permissionDecision?: "allow" | "ask" | "deny";
  permissionDecisionReason?: string;
  updatedInput?: JsonObject;
  additionalContext?: string;
}

/** What a line of a transcript says of a call that had no after-event. */
export interface Ending {
  outcome: "refused" | "unconfirmed";
  error: string;
}

export interface CodingAgent {
  /** Its name as an app. */
  app: string;
  title: string;
  /** The tools that change nothing outside the conversation. Any other is a write. */
  reads: string[];
  /** Its shell and file tools, with the arguments that each needs as text. Running a test twice is no mistake. */
  repeatable: Record<string, string[]>;
  /** What to tell it of a call that a person approved, or undefined if it cannot be made to run their edit. */
  approved(call: Approved): Verdict | undefined;
  /** Transcripts are not a stable format, so one that is not understood says nothing. */
  endingIn(line: Json, toolUseId: string, tool: string): Ending | undefined;
  settings: { project: string; user(): string };
  /** The events that are hooked besides PreToolUse. Any of them is a chance to settle earlier calls. */
  laterEvents: string[];
  /** More keys for the handler of PreToolUse. */
  failClosed: JsonObject;
  afterInstall: string;
}

interface Approved {
  tool: string;
  mode: string | undefined;
  given: JsonObject;
  edited: JsonObject | undefined;
}

const FILE_TOOLS = {
  Edit: ["file_path"],
  MultiEdit: ["file_path"],
  Write: ["file_path"],
  NotebookEdit: ["notebook_path"],
};

const claudeCode: CodingAgent = {
  app: "claude-code",
  title: "Claude Code",
  reads: [
    ...["Read", "Glob", "Grep", "LS", "LSP", "NotebookRead", "WebFetch", "WebSearch", "ToolSearch"],
    ...["ListMcpResourcesTool", "ReadMcpResourceTool", "BashOutput", "TaskOutput", "CronList"],
    ...["TodoRead", "TodoWrite", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate"],
    ...["AskUserQuestion", "EnterPlanMode", "ExitPlanMode"],
    // A subagent's own calls come through the hook one by one.
    ...["Agent", "Task", "SubagentHandback"],
  ],
  repeatable: { Bash: ["command"], PowerShell: ["command"], ...FILE_TOOLS },

  approved({ mode, edited }) {
    // "allow" skips the prompt, though not a deny or an ask rule. These modes refuse what no rule allows, and must go on so.
    const isStrict = mode === "plan" || mode === "dontAsk";
    if (edited) return { permissionDecision: isStrict ? "ask" : "allow", updatedInput: edited };
    return isStrict ? {} : { permissionDecision: "allow" };
  },

  endingIn(line, toolUseId, tool) {
    const blocks = memberOf(memberOf(line, "message"), "content");
    const block = [blocks].flat().find((one) => memberOf(one, "tool_use_id") === toolUseId);
    if (!isJsonObject(block) || block.is_error !== true) return undefined;
    const error = textOf(block.content ?? "");
    const isDenied = /^(Permission (to use|for this action) |PreToolUse:)/.test(error);
    // It says the same of a command that Esc cut short. Only an edit, which takes no time, or a reason proves a refusal.
    const isRejected = error.startsWith("The user doesn't want to");
    const isRefused = isDenied || (isRejected && (Object.hasOwn(FILE_TOOLS, tool) || error.includes("the user said:")));
    if (isRefused) return { outcome: "refused", error: `Claude Code did not make the call: ${error}` };
    const cause = isRejected ? "The user rejected the call in Claude Code, or interrupted it." : error;
    return { outcome: "unconfirmed", error: cause };
  },

  settings: {
    // The command has this machine's paths, so it does not go in the file that a team shares.
    project: ".claude/settings.local.json",
    user: () => join(process.env.CLAUDE_CONFIG_DIR || join(homedir(), ".claude"), "settings.json"),
  },
  laterEvents: ["PostToolUse", "PostToolUseFailure", "PermissionDenied", "UserPromptSubmit", "Stop", "SessionEnd"],
  failClosed: { onFailure: "block" },
  afterInstall: "Start a new session of Claude Code, and check them with /hooks.",
};

const codex: CodingAgent = {
  app: "codex",
  title: "Codex",
  reads: [
    ...["view_image", "list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource"],
    ...["update_plan", "request_user_input"],
  ],
  repeatable: { Bash: ["command"], apply_patch: ["command"] },

  // Codex takes "allow" only with updatedInput, and still applies its own approvals. After an answer that it cannot
  // use, it runs the original call.
  approved({ tool, given, edited }) {
    if (!edited) return {};
    const isCommand = tool === "Bash" || tool === "apply_patch";
    const others = Object.keys({ ...given, ...edited }).filter((key) => key !== "command");
    const isKept = others.every((key) => toText(given[key] ?? null) === toText(edited[key] ?? null));
    if (isCommand && !(typeof edited.command === "string" && isKept)) return undefined;
    return { permissionDecision: "allow", updatedInput: edited };
  },

  endingIn(line, toolUseId) {
    const item = memberOf(line, "payload");
    if (!isJsonObject(item) || item.call_id !== toolUseId || item.output === undefined) return undefined;
    const said = textOf(item.output);
    const isRefused = /^((exec command|patch) rejected|apply_patch verification failed)/.test(said);
    // Any other output may be the first of a command that is still running.
    return isRefused ? { outcome: "refused", error: `Codex did not make the call: ${said}` } : undefined;
  },

  settings: {
    project: ".codex/hooks.json",
    user: () => join(process.env.CODEX_HOME || join(homedir(), ".codex"), "hooks.json"),
  },
  laterEvents: ["PostToolUse", "UserPromptSubmit", "Stop"],
  failClosed: {},
  afterInstall: "Codex skips a hook until you trust it. Start Codex, and trust them with /hooks.",
};

export const CODING_AGENTS = { "claude-code": claudeCode, codex };
export type CodingAgentName = keyof typeof CODING_AGENTS;

/** A result is text, or a list of blocks that have some. */
function textOf(content: Json): string {
  return Array.isArray(content) ? content.map((block) => memberOf(block, "text") ?? "").join("\n") : toText(content);
}
