import { useLayoutEffect } from "react";
import { useMe } from "../app/me.ts";
import { createNotebook } from "../app/notebook.ts";
import { isPending } from "./entries.ts";
import type { Reviewed } from "./queries.ts";

const DAY_MS = 86_400_000;

/** Whether each row that a member has been shown is ticked, by the member and the approval. */
const ticks = createNotebook<boolean>("tick");

export const canTick = ({ review }: Reviewed) => review?.may.includes("approve") ?? false;

/**
 * The rows of a table that are ticked. Only a table that is wholly new starts ticked. A row that joins one, or whose
 * call is being asked about again, starts unticked, so a click never covers what was not there to read or was set aside.
 * A table across runs gives `isUsual`. It has ticks of its own, and ticks only the usual rows that no table has unticked.
 */
export function useTicks(approvals: Reviewed[], isUsual?: (row: Reviewed) => boolean) {
  const { user } = useMe();
  ticks.useChanges();
  const inRun = ({ id }: Reviewed) => `${user.id}:${id}`;
  const noteOf = (row: Reviewed) => (isUsual ? `${inRun(row)}:bulk` : inRun(row));
  const stateOf = (row: Reviewed) => ticks.get(noteOf(row));

  function tick(rows: Reviewed[], isTicked: boolean): void {
    for (const row of rows) {
      // A span and not a time, since the browser's clock may differ from the server's.
      ticks.set(noteOf(row), isTicked, Date.parse(row.expires_at) - Date.parse(row.created_at) + DAY_MS);
    }
  }

  useLayoutEffect(() => {
    const unseen = approvals.filter((row) => isPending(row) && stateOf(row) === undefined);
    const isNewTable = unseen.length === approvals.length;
    const startsTicked = (row: Reviewed) => (isUsual ? isUsual(row) && ticks.get(inRun(row)) !== false : isNewTable);
    for (const row of unseen) tick([row], startsTicked(row) && canTick(row) && row.replaces === null);
  });
  return { ticked: new Set(approvals.filter((row) => canTick(row) && stateOf(row))), tick };
}
