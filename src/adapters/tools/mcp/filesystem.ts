// Diffs, staleness and undo for the official filesystem server, which needs no config for them. Files are read through
// the server's own tools, so its allowed folders apply, and it may run anywhere.

import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import { posix } from "node:path";
import type { Preview } from "../../../core/model/evidence.js";
import type { HookContext, Tool, ToolCall } from "../../../core/model/tool.js";
import { messageOf } from "../../../lib/errors.js";
import { type Json, memberOf } from "../../../lib/json.js";
import { megabytes } from "../../../lib/text.js";
import { withOwnPreview } from "../hooks.js";
import { afterEdits, type Edit } from "./filesystem-edits.js";

/** A file is stored for its undo, and as JSON must stay well under `limits.tool_result_bytes`. */
const LARGEST_BYTES = 2_000_000;

const READS = ["get_file_info", "read_text_file", "read_media_file"];
const OTHERS = ["write_file", "edit_file", "move_file", "create_directory", "list_allowed_directories"];

/** What is at a path. `mark` changes when the content does. */
type Entry =
  { kind: "missing" | "folder" } | { kind: "text"; text: string } | { kind: "file" | "binary" | "large"; mark: string };

type Read = HookContext["read"];

/** The hooks of one write. They name the server's tools as it does, with no prefix. */
export interface FileHooks<Args = never, Before = never> {
  before?(args: Args, read: Read): Promise<Before>;
  /** `before` is undefined if it could not be read. */
  preview(args: Args, before: Before | undefined): Preview;
  after?(args: Args, before: Before): Before | undefined;
  whyNoUndo(args: Args, before: Before): string | undefined;
  undo(args: Args, before: Before): ToolCall | null;
  pathOf(args: Args): string;
}

async function entryAt(path: string, read: Read): Promise<Entry> {
  let info: string;
  try {
    info = await read("get_file_info", { path });
  } catch (error) {
    if (/^(Error: )?(ENOENT|Parent directory does not exist)/.test(messageOf(error))) return { kind: "missing" };
    throw error;
  }
  const field = (name: string) => new RegExp(`^${name}: (.*)$`, "m").exec(info)?.[1];
  if (field("isDirectory") === "true") return { kind: "folder" };
  // A pipe or a device would never finish being read.
  if (field("isFile") !== "true") throw new Error(`${path} is not a plain file.`);
  if (Number(field("size")) > LARGEST_BYTES) return { kind: "large", mark: `${field("size")} ${field("modified")}` };
  const text: Json = await read("read_text_file", { path });
  if (typeof text !== "string") throw new Error(`The server gave no text for ${path}.`);
  // The server turns bytes that are not UTF-8 into this character, which a text may also really have.
  if (!text.includes("\ufffd")) return { kind: "text", text };
  const [part] = (await read("read_media_file", { path }, { whole: true })).content;
  const bytes = Buffer.from(part.resource?.blob ?? part.data ?? part.blob, "base64");
  return isUtf8(bytes) ? { kind: "text", text: bytes.toString() } : { kind: "binary", mark: markOf(bytes) };
}

const markOf = (content: string | Buffer) => createHash("sha256").update(content).digest("hex");

const NOT_TEXT: Record<string, string> = {
  missing: "The file does not exist.",
  folder: "It is a folder.",
  binary: "The file is not UTF-8 text, so it cannot be compared or put back.",
  large: `The file is over ${megabytes(LARGEST_BYTES)}, so it is not compared or copied.`,
};

const putBack = ({ path }: { path: string }, before: Entry) =>
  before.kind === "text" ? { tool: "write_file", args: { path, content: before.text } } : null;

const writeFile: FileHooks<{ path: string; content: string }, Entry> = {
  before: ({ path }, read) => entryAt(path, read),
  preview({ path, content: after }, before) {
    if (before?.kind === "missing") return { title: `Create ${path}`, diffs: [{ path, before: null, after }] };
    if (before?.kind === "text") return { title: `Overwrite ${path}`, diffs: [{ path, before: before.text, after }] };
    return { title: `Write ${path}`, fields: before && { "No diff": NOT_TEXT[before.kind] ?? "" } };
  },
  after: ({ content }, { kind }) => (kind === "folder" ? undefined : { kind: "text", text: content }),
  whyNoUndo: (_, { kind }) =>
    kind === "missing" ? "It makes a new file, and this server cannot delete one." : NOT_TEXT[kind],
  undo: putBack,
  pathOf: ({ path }) => path,
};

const editFile: FileHooks<{ path: string; edits: Edit[]; dryRun?: boolean }, Entry> = {
  before: ({ path }, read) => entryAt(path, read),
  preview({ path, edits, dryRun }, before) {
    const title = dryRun ? `Try an edit of ${path}, and change nothing` : `Edit ${path}`;
    if (!before) return { title };
    if (before.kind !== "text") {
      const damage = before.kind === "binary" && !dryRun ? " An edit damages each byte that is not UTF-8." : "";
      return { title, fields: { "No diff": NOT_TEXT[before.kind] + damage } };
    }
    const after = afterEdits(before.text, edits);
    if (typeof after === "string") return { title, diffs: [{ path, before: before.text, after }] };
    return {
      title,
      fields: {
        "No diff": `The text that edit ${after + 1} replaces is not in the file, so the server will refuse this call.`,
      },
    };
  },
  after({ edits, dryRun }, before) {
    if (dryRun) return before;
    const text = before.kind === "text" && afterEdits(before.text, edits);
    return typeof text === "string" ? { kind: "text", text } : undefined;
  },
  whyNoUndo: ({ dryRun }, { kind }) => (dryRun ? "It changes nothing." : NOT_TEXT[kind]),
  undo: putBack,
  pathOf: ({ path }) => path,
};

const moveFile: FileHooks<{ source: string; destination: string }, { source: Entry; destination: Entry }> = {
  async before(args, read) {
    // A move needs no copy of the text.
    const marked = (entry: Entry): Entry =>
      entry.kind === "text" ? { kind: "file", mark: markOf(entry.text) } : entry;
    const [source, destination] = await Promise.all([entryAt(args.source, read), entryAt(args.destination, read)]);
    return { source: marked(source), destination: marked(destination) };
  },
  preview(args, before) {
    const warning = before && moveFile.whyNoUndo(args, before);
    const what = before?.source.kind === "folder" ? "the folder " : "";
    return {
      title: `Move ${what}${args.source} to ${args.destination}`,
      fields: warning ? { Warning: warning } : null,
    };
  },
  whyNoUndo(_, { source, destination }) {
    if (source.kind === "missing") return "The source does not exist.";
    // Some versions of the server refuse such a move, and others overwrite.
    return destination.kind === "missing" ? undefined : "The destination already exists.";
  },
  undo: ({ source, destination }) => ({ tool: "move_file", args: { source: destination, destination: source } }),
  pathOf: ({ source }) => source,
};

const createDirectory: FileHooks<{ path: string }, undefined> = {
  preview: ({ path }) => ({ title: `Create the folder ${path}` }),
  whyNoUndo: () => "This server cannot delete a folder.",
  undo: () => null,
  pathOf: ({ path }) => path,
};

const WRITES = { write_file: writeFile, edit_file: editFile, move_file: moveFile, create_directory: createDirectory };

/** The hooks of each write, if these are the filesystem server's tools. It is known by them, since its name is no promise. */
export function fileHooksOf(listed: readonly Json[]): ReadonlyMap<string, FileHooks<Json, Json>> {
  const named = (name: string) => listed.find((tool) => memberOf(tool, "name") === name);
  const isRead = (tool: Json | undefined) => tool && memberOf(memberOf(tool, "annotations"), "readOnlyHint") !== false;
  const isOfficial = READS.map(named).every(isRead) && OTHERS.every(named);
  return new Map(isOfficial ? (Object.entries(WRITES) as unknown as [string, FileHooks<Json, Json>][]) : []);
}

/** `isCalledWrite` says whether the config has declared one of the server's tools a write, which is then not read with. */
export function withFileHooks(
  tool: Tool,
  server: string,
  hooks: FileHooks<Json, Json>,
  isCalledWrite: (name: string) => boolean,
): Tool {
  const { before } = hooks;
  return {
    ...tool,
    known_reads: READS.filter((name) => !isCalledWrite(name)).map((name) => `${server}.${name}`),
    ...(before && { before: (args, { read }) => before(args, (name, ...rest) => read(`${server}.${name}`, ...rest)) }),
    preview: async (args, context, ...rest) =>
      withOwnPreview(hooks.preview(args, context.before), await tool.preview?.(args, context, ...rest)),
    ...(hooks.after && { after: hooks.after }),
    whyNoUndo: (args, found) => hooks.whyNoUndo(args, found ?? null),
    async undo(_result, args, context) {
      const call = hooks.undo(args, context.before);
      return call && { ...call, tool: `${server}.${call.tool}` };
    },
    // Otherwise two approved writes of one file could both find it unchanged, and the second would overwrite the first.
    lockOf: (args) => `${server} ${posix.normalize(String(hooks.pathOf(args)))}`,
  };
}
