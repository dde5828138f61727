import { invariant } from "../domain/errors.js";
import type { FactBody, FactRecord } from "../domain/fact.js";
import type { RunRecord } from "../domain/run.js";
import { EVERYTHING } from "../store/store.js";
import { type Entry, entriesOf, entryId } from "./agent/history.js";
import { BRIEFING } from "./agent/keys.js";
import type { Briefing } from "./briefing.js";
import type { Runtime } from "./runtime.js";

/** The type of the fact that stands for a conversation's older messages. */
export const SUMMARY = "summary";

/** The type of the fact by which a parent notes that one of its speakers has had a turn. */
export const TURN_ENDED = "turn.ended";
/** That fact's `internal`. The others hear `lead` and then the turn's text, or nothing if it is null. */
export type Spoken = { speaker: string; lead: string | null };

export interface Earlier {
  entries: Entry[];
  summary?: FactBody | undefined;
  /** The run where later turns will look for a summary of these entries, if they were its conversation. */
  owner_id?: string;
}

/** All that was said before a run's own messages, read from where it was first recorded. */
export async function earlierOf(runtime: Runtime, run: RunRecord, briefing: Briefing): Promise<Earlier> {
  const reader = runtime.store.in(run.workspace_id);
  if (run.thread_id !== null) {
    if (run.turn === 0) return { entries: [] };
    const entries = await entriesOf(reader, runtime.limits, await reader.messages(run.thread_id, run.turn));
    return { entries, summary: await reader.lastOnThread(run.thread_id, run.turn, SUMMARY) };
  }
  const { after_messages, speaker } = briefing;
  if ((after_messages ?? speaker) === undefined || run.parent_id === null) return { entries: [] };
  const parent = await reader.run(run.parent_id);
  invariant(parent, `${run.parent_id} is not in the store`);
  const facts = await reader.journal(parent.id, 0, EVERYTHING.limit);
  const above = await earlierOf(runtime, parent, facts.find(({ key }) => key === BRIEFING)?.data ?? {});
  const said = await entriesOf(reader, runtime.limits, facts.filter(isMessage).slice(0, after_messages));
  const entries = above.entries.concat(said);
  if (speaker === undefined)
    return { entries, summary: facts.findLast(isSummary) ?? above.summary, owner_id: parent.id };

  let { summary } = above;
  for (const turn of facts.filter(({ type }) => type === TURN_ENDED)) {
    if (turn.internal?.speaker !== speaker) entries.push(...heard(turn));
    else {
      const own = await reader.journal(turn.data.child_run_id as string, 0, EVERYTHING.limit);
      entries.push(...(await entriesOf(reader, runtime.limits, own.filter(isMessage))));
      summary = own.findLast(isSummary) ?? summary;
    }
  }
  return { entries, summary };
}

const isMessage = ({ type }: FactRecord) => type === "message";
const isSummary = ({ type }: FactRecord) => type === SUMMARY;

/** Quoted line by line, so that one speaker's words cannot pass for another's. */
function heard({ run_id, seq, data, internal }: FactRecord): Entry[] {
  const { lead } = internal as Spoken;
  if (lead === null) return [];
  const content = `${lead}\n${String(data.text).replaceAll(/^/gm, "> ")}`;
  return [{ id: entryId(run_id, seq), message: { role: "user", content } }];
}
