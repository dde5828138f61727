// A tool that an app declares and runs in its own process. Its functions run there too, so here they only give what the
// caller found.

import type { ActionRecord } from "../../core/model/action.js";
import type { Preview } from "../../core/model/evidence.js";
import type { WorkspaceReader } from "../../core/model/reader.js";
import type { Tool } from "../../core/model/tool.js";
import { digest } from "../../lib/digest.js";
import type { Json, JsonObject } from "../../lib/json.js";
import { compileTool, type ToolData } from "./compile.js";
import { previewFrom, withHooks } from "./hooks.js";
import type { ToolOverride } from "./tool-config.js";

/** What an app said of a tool when it proposed a call. The call's run pins it. */
export interface Declared {
  app: string;
  tool: ToolData;
  /** The names of the functions that the tool has. */
  functions: string[];
}

/** The config wins, and the app cannot get round it by way of a key that the config leaves out. */
function withOverride({ app, tool }: Declared, override: ToolOverride = {}): ToolData {
  const { target_key_fields: fields, risk_level: risk } = override;
  const impliesWrite = (fields ?? []).length > 0 || risk === "R2" || risk === "R3";
  const side_effect = override.side_effect ?? (impliesWrite ? "write" : tool.side_effect);
  const isCalledWrite = override.side_effect === "write" || (side_effect === "write" && impliesWrite);
  const risk_level = risk ?? (isCalledWrite && tool.risk_level !== "R3" ? "R2" : tool.risk_level);
  // An app's own namespaces are apart from everyone else's, so that it cannot lock their targets.
  const own = fields || tool.target_key_namespace === undefined ? tool.name : tool.target_key_namespace;
  const target_key_namespace = override.target_key_namespace ?? `${app}.${own}`;
  const stated = Object.fromEntries(Object.entries(override).filter(([, value]) => value !== undefined));
  return { ...tool, ...stated, name: `${app}.${tool.name}`, side_effect, risk_level, target_key_namespace };
}

/** Throws if the schema is unusable. */
export function guardedTool(declared: Declared, override: ToolOverride | undefined, reader: WorkspaceReader): Tool {
  const { spec, validate } = compileTool(withOverride(declared, override));
  const has = (name: string) => declared.functions.includes(name);
  const tool: Tool = { spec, validate, send: null };
  if (has("check")) tool.check = async (_args, _context, _digest, action) => found(action, "check") as string | null;
  if (has("before")) tool.before = async (_args, _context, _digest, action) => found(action, "before");
  // Its caller reports the undo along with the result.
  if (has("undo")) tool.undo = () => Promise.reject(new Error("its app reported none"));
  if (has("preview")) tool.preview = (args, _context, _digest, action) => previewOf(args, action, reader);
  if (has("context")) tool.context = async (_args, _context, _digest, action) => found(action, "context") as JsonObject;
  if (has("needs_approval")) {
    tool.needsApproval = async (_args, _context, _digest, action) => found(action, "needs_approval") !== false;
  }
  if (has("reconcile")) {
    tool.reconcile = async (_args, _context, _digest, { summons }) => {
      const answer = summons?.answer ?? { error: "no caller came to ask it" };
      if ("error" in answer) throw new Error(answer.error);
      return answer;
    };
  }
  return withHooks(tool, override ?? {});
}

function found({ findings }: ActionRecord, name: string): Json {
  const finding = findings?.[name] ?? { error: `its caller gave no ${name}` };
  if ("error" in finding) throw new Error(finding.error);
  return finding.value;
}

const BEFORE_EDIT = "Only its app can preview the edited call. Before the edit:\n";

function beforeEdit(preview: string | Preview): string {
  return (
    BEFORE_EDIT + (typeof preview === "string" ? preview : `${preview.title ?? ""} (${digest(preview).slice(0, 12)})`)
  );
}

/**
 * No caller is at hand when a person edits a call. The editor relies on the preview that they saw, so at the claim it
 * is the preview of the original arguments that must still be the same.
 */
async function previewOf(args: Json, action: ActionRecord, reader: WorkspaceReader): Promise<string | Preview> {
  const given = (name: string) => previewFrom(found(action, name) ?? "");
  const asked = action.status === "pending" ? await reader.approval(action.approval_id ?? "") : undefined;
  if (asked?.preview?.startsWith(BEFORE_EDIT)) return asked.preview;
  if (asked) return digest(asked.args) === digest(args) ? given("preview") : beforeEdit(given("preview"));
  const shown = action.consent?.preview;
  const original = action.original_args === null ? "preview" : "original_preview";
  const isKnown = shown?.startsWith(BEFORE_EDIT) && "value" in (action.findings?.[original] ?? {});
  return shown && isKnown && shown === beforeEdit(given(original)) ? shown : given("preview");
}
