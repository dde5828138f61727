import { toText } from "../domain/json.js";
import type { Ending, RunRecord } from "../domain/run.js";
import type { Subtree, WorkspaceReader } from "../store/store.js";
import { failure, type Told } from "./agent/results.js";
import { clip, quoted } from "./texts.js";
import { outcomeOf, tellWrites, writesUnder } from "./writes.js";

const LONGEST_CAUSE = 2000;
const LONGEST_RECORD = 10_000;

/** A run's end, in two parts that must not be mistaken for each other. */
interface Account {
  /** Its answer, or else one line on why it has none. */
  text: string;
  /** What became of its writes. Empty if it answered and they all succeeded. */
  record: string;
}

export async function accountOf(reader: WorkspaceReader, run: Subtree, ending: Ending | RunRecord): Promise<Account> {
  const writes = await writesUnder(reader, run);
  const record = () => `This is the system's own record of its writes.\n${tellWrites(writes, LONGEST_RECORD)}`;
  if (ending.status === "done") {
    const isAllDone = writes.every((write) => outcomeOf(write) === "done");
    return { text: ending.answer || toText(ending.output ?? ""), record: isAllDone ? "" : record() };
  }
  const cause = clip(ending.error?.message ?? "", LONGEST_CAUSE).replaceAll(/\s+/g, " ");
  const text = `It stopped before it had finished (${ending.status}): ${cause}`;
  return { text, record: writes.length === 0 ? "It made no write." : record() };
}

/** What a model is told of a run's end. A bare "failed" would have it try the run's writes again. */
export async function tellEnding(reader: WorkspaceReader, run: Subtree, ending: Ending | RunRecord): Promise<Told> {
  const { text, record } = await accountOf(reader, run, ending);
  if (ending.status !== "done") return failure(`${text}\n${record}`);
  // The record comes first because a long result is cut at its end.
  return { text: record ? `${record}\n\nIts answer:\n${quoted(text)}` : text, isError: false };
}
