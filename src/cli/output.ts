import { Readable, type Transform } from "node:stream";
import { pipeline } from "node:stream/promises";
import { styleText } from "node:util";
import type { Progress } from "../core/store/store.js";
import { messageOf, OnceoverError } from "../lib/errors.js";
import { PAGE_ROOM, weightOf } from "../lib/json.js";
import { visible, visibleJson } from "../lib/text.js";

export const EXIT = { done: 0, failed: 1, usage: 2, waiting: 3, interrupted: 130 } as const;

const USAGE_CODES = ["invalid_request", "invalid_config", "invalid_arguments", "invalid_answer"];

const PROGRESS_EVERY_MS = 2000;

let isJson = false;

export function setUpOutput(json: boolean): void {
  isJson = json;
  // A reader that has seen enough, as `head` has, is no reason to abandon a run.
  for (const stream of [process.stdout, process.stderr]) {
    stream.on("error", (error: NodeJS.ErrnoException) => {
      if (error.code !== "EPIPE") throw error;
    });
  }
}

export const isJsonOutput = () => isJson;

export const canAsk = () => !isJson && Boolean(process.stdin.isTTY && process.stdout.isTTY);

export type Colour = "bold" | "dim" | "red" | "green" | "yellow" | "cyan";

export function paint(colour: Colour, text: string): string {
  return process.stdout.isTTY && process.stdout.hasColors() ? styleText(colour, text) : text;
}

/** For people, so `--json` silences it. Text from outside must have been through `visible` or one of its kin. */
export function write(text: string): void {
  if (!isJson) process.stdout.write(text);
}

export const print = (text = "") => write(`${text}\n`);

/** A remark that is not part of the result. */
export function note(text: string): void {
  process.stderr.write(`${visible(text)}\n`);
}

/** The command's one document, if `--json` asked for it. */
export function printJson(document: object): void {
  if (!isJson) return;
  if (weightOf(document) <= PAGE_ROOM) process.stdout.write(`${visibleJson(document)}\n`);
  else for (const piece of piecesOf(document)) process.stdout.write(piece);
}

/** Each item of a document's lists on its own, since together they may be longer than a string can be. */
function* piecesOf(document: object): Generator<string> {
  const entries = Object.entries(document).filter(([, value]) => value !== undefined);
  for (const [index, [key, value]] of entries.entries()) {
    yield `${index === 0 ? "{" : ","}${visibleJson(key)}:`;
    if (!Array.isArray(value) || value.length === 0) yield visibleJson(value);
    else
      for (const [at, item] of value.entries())
        yield (at === 0 ? "[" : "") + visibleJson(item) + (at === value.length - 1 ? "]" : ",");
  }
  yield "}\n";
}

export async function* jsonLines(rows: AsyncIterable<object>): AsyncGenerator<string> {
  for await (const row of rows) yield `${visibleJson(row)}\n`;
}

/** Writes rows to standard output no faster than it is read. A reader that has had enough is no failure. */
export async function writeAll(rows: AsyncIterable<object>, toText: Transform | typeof jsonLines): Promise<void> {
  await pipeline(Readable.from(rows, { highWaterMark: 1 }), toText, process.stdout, { end: false }).catch(
    (error: NodeJS.ErrnoException) => {
      if (error.code !== "EPIPE") throw error;
    },
  );
}

/** Ends a command that has succeeded: prints its document, and gives the exit code. */
export function doneWith(document: object): number {
  printJson(document);
  return EXIT.done;
}

export const usageError = (message: string) => new OnceoverError("invalid_request", message);

/** Says what went wrong, and gives the exit code for it. */
export function reportFailure(error: unknown): number {
  const { code, message, details } =
    error instanceof OnceoverError ? error : new OnceoverError("internal_error", messageOf(error));
  if (isJson) printJson({ error: { code, message, details } });
  else note(`Error: ${message}`);
  return USAGE_CODES.includes(code) ? EXIT.usage : EXIT.failed;
}

/** Ends the process once its output has left. A config may hold pools and timers that would keep it alive. */
export async function exit(code: number): Promise<never> {
  const flushed = (stream: NodeJS.WriteStream) => new Promise((resolve) => stream.write("", resolve));
  await Promise.all([flushed(process.stdout), flushed(process.stderr)]);
  process.exit(code);
}

/**
 * Fires at the first SIGINT or SIGTERM. Later ones change nothing: under npm one Ctrl-C arrives twice, and must not
 * cut off a write in flight.
 */
export function stopSignal(): AbortSignal {
  const controller = new AbortController();
  for (const name of ["SIGINT", "SIGTERM"]) process.on(name, () => controller.abort());
  return controller.signal;
}

/** A line on standard error every few seconds, and so none for a short job. */
export function progress(doing: string): Progress {
  let nextAtMs = Date.now() + PROGRESS_EVERY_MS;
  return (soFar) => {
    if (Date.now() < nextAtMs) return;
    nextAtMs = Date.now() + PROGRESS_EVERY_MS;
    note(`${doing}: ${soFar}…`);
  };
}
