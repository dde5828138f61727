import type { RunEvent } from "../app/api.ts";

/** The part of a model's answer that has been streamed. */
export interface Draft {
  run_id: string;
  text: string;
  /** It stays in view until the journal has been read, so that the answer does not blink. */
  isFinished: boolean;
}

/** The drafts after an event of the run `streamed`. Each run of its tree has one at most. */
export function draftsAfter(drafts: readonly Draft[], event: RunEvent, streamed: string): readonly Draft[] {
  if (event.type !== "delta" && event.type !== "reset" && event.type !== "message" && event.type !== "node_end") {
    return drafts;
  }
  const run_id = event.data.run_id ?? streamed;
  const old = drafts.find((draft) => draft.run_id === run_id);
  const put = (next: Draft[]) => (old ? drafts.flatMap((one) => (one === old ? next : one)) : [...drafts, ...next]);
  if (event.type === "reset") return put([]);
  if (event.type === "delta") {
    return put([{ run_id, text: (old?.isFinished === false ? old.text : "") + event.data.text, isFinished: false }]);
  }
  // A node that fails has no message. Any other may end while a parallel one is still writing.
  const isOver = event.type === "message" || event.data.error !== undefined;
  return old && isOver ? put([{ ...old, isFinished: true }]) : drafts;
}
