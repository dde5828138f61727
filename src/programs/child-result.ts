import { toText } from "../domain/json.js";
import type { Ending, RunRecord } from "../domain/run.js";
import type { Subtree, WorkspaceReader } from "../store/store.js";
import { failure, type Told } from "./agent/results.js";
import { clip, outcomeOf, tellWrites, writesUnder } from "./writes.js";

const LONGEST_CAUSE = 2000;
const LONGEST_RECORD = 10_000;

/** What a model is told of a child run's end. A bare "failed" would have it try the child's writes again. */
export async function tellEnding(reader: WorkspaceReader, child: Subtree, ending: Ending | RunRecord): Promise<Told> {
  const writes = await writesUnder(reader, child);
  if (ending.status === "done") {
    const doubts = tellWrites(
      writes.filter((write) => outcomeOf(write) === "uncertain"),
      LONGEST_RECORD,
    );
    const text = ending.answer ?? toText(ending.output ?? null);
    // They come first because a long result is cut at its end.
    return { text: doubts ? `${doubts}\n\n${text}` : text, isError: false };
  }
  const cause = `It stopped before it had finished (${ending.status}): ${clip(ending.error?.message ?? "", LONGEST_CAUSE)}`;
  if (writes.length === 0) return failure(`${cause}\nIt made no write.`);
  return failure(`${cause}\nThis is the record of its writes.\n${tellWrites(writes, LONGEST_RECORD)}`);
}
