import { Link } from "@tanstack/react-router";
import { undoLine } from "../../../src/core/model/evidence-text.ts";
import { canonicalJson } from "../../../src/lib/json.ts";
import type { JsonObject } from "../app/api.ts";
import { objectIn, ownValue } from "../editor/values.ts";
import { Badge } from "../ui/badge.tsx";
import { cx } from "../ui/cx.ts";
import { ErrorState } from "../ui/states.tsx";
import { Text } from "../ui/text.tsx";
import { FoldedText, KeyName, Value } from "../ui/value.tsx";
import { EvidenceView, UndoNote } from "./evidence.tsx";
import { SourceMarks } from "./grounds.tsx";
import { RowOutcome, useWho } from "./outcome.tsx";
import { type Reviewed, useActionsOf } from "./queries.ts";
import { canTick } from "./ticks.ts";

const MOST_COLUMNS = 3;
// On a phone the cells are stacked, since a column that has scrolled out of view would be approved unseen.
const CELL = "px-2 py-2 text-left align-top wrap-anywhere max-sm:block max-sm:p-0";

/** The arguments that every call has alike, and the keys of the rest. */
function splitArguments(approvals: Reviewed[]): { shared: JsonObject; varying: string[] } {
  const all = approvals.map(({ args }) => objectIn(args));
  const [first = {}] = all;
  const shared = Object.entries(first).filter(([key, value]) => {
    const text = canonicalJson(value);
    return all.every((args) => Object.hasOwn(args, key) && canonicalJson(args[key]) === text);
  });
  const keys = new Set(all.flatMap(Object.keys));
  for (const [key] of shared) keys.delete(key);
  return { shared: Object.fromEntries(shared), varying: [...keys] };
}

interface Props {
  approvals: Reviewed[];
  ticked: Set<Reviewed>;
  onTick(rows: Reviewed[], isTicked: boolean): void;
  /** Why each unusual row is, by its id. */
  oddities?: Map<string, string[]>;
}

export function BatchTable({ approvals, ticked, onTick, oddities }: Props) {
  const who = useWho();
  const { shared, varying } = splitArguments(approvals);
  const columns = varying.length <= MOST_COLUMNS ? varying : [];
  const tickable = approvals.filter(canTick);
  const actions = useActionsOf(approvals);
  const isUndoAlike = new Set(approvals.map(undoLine)).size === 1;
  return (
    <>
      {Object.keys(shared).length > 0 && (
        <div className="space-y-1.5 rounded-lg bg-page px-3 py-2.5">
          <p className="text-xs font-medium text-muted">The same in every call</p>
          <Value value={shared} />
        </div>
      )}
      <table className="w-full text-[0.8125rem] max-sm:block">
        <thead className="text-xs text-muted max-sm:block">
          <tr className="max-sm:flex max-sm:gap-3 max-sm:pb-2">
            <th scope="col" className={cx(CELL, "w-6 pl-0")}>
              <input
                type="checkbox"
                aria-label="All calls"
                className="size-4 align-top"
                disabled={tickable.length === 0}
                checked={tickable.length > 0 && tickable.every((row) => ticked.has(row))}
                onChange={({ target }) => onTick(tickable, target.checked)}
              />
            </th>
            <th scope="col" className={cx(CELL, "font-medium")}>
              Call
            </th>
            {columns.map((key) => (
              <th key={key} scope="col" className={cx(CELL, "min-w-20 font-medium max-sm:hidden")}>
                <KeyName name={key} />
              </th>
            ))}
          </tr>
        </thead>
        <tbody className="max-sm:block">
          {approvals.map((approval, index) => {
            const { id, preview, repeat_of, status, decisions } = approval;
            const args = objectIn(approval.args);
            const own = Object.fromEntries(Object.entries(args).filter(([key]) => !Object.hasOwn(shared, key)));
            return (
              <tr
                key={id}
                className={cx(
                  "relative border-t max-sm:block max-sm:py-2 max-sm:pl-7",
                  !ticked.has(approval) && "text-muted",
                )}
              >
                <td className={cx(CELL, "pl-0 max-sm:absolute max-sm:left-0")}>
                  {canTick(approval) && (
                    <input
                      type="checkbox"
                      aria-label={`Call ${index + 1}`}
                      className="mt-0.5 size-4 align-top"
                      checked={ticked.has(approval)}
                      onChange={({ target }) => onTick([approval], target.checked)}
                    />
                  )}
                </td>
                <td className={CELL}>
                  {oddities?.has(id) && (
                    <p className="font-medium text-warn">
                      <Text>{`${oddities.get(id)?.join(". ")}.`}</Text>
                    </p>
                  )}
                  {preview && <FoldedText>{preview}</FoldedText>}{" "}
                  <Link
                    to="/approvals/$approvalId"
                    params={{ approvalId: id }}
                    aria-label={`Open call ${index + 1}`}
                    className="link whitespace-nowrap"
                  >
                    Open
                  </Link>{" "}
                  {repeat_of && !oddities && <Badge tone="warn">May repeat a recent call</Badge>}
                  <SourceMarks approval={approval} />
                  {varying.length > MOST_COLUMNS && <Value value={own} />}
                  <div className="mt-2 space-y-2 empty:hidden">
                    <EvidenceView of={approval} />
                    {!isUndoAlike && <UndoNote of={approval} />}
                  </div>
                  {status !== "pending" ? (
                    <RowOutcome approval={approval} action={actions.data?.get(approval.action_id ?? "")} />
                  ) : (
                    decisions.length > 0 && (
                      <p className="font-medium">
                        <Text>{`Agreed so far: ${decisions.map(({ by }) => who(by)).join(", ")}`}</Text>
                      </p>
                    )
                  )}
                </td>
                {columns.map((key) => (
                  <td key={key} className={CELL}>
                    <span className="mr-2 text-muted sm:hidden">
                      <KeyName name={key} />
                    </span>
                    <Value value={ownValue(args, key)} />
                  </td>
                ))}
              </tr>
            );
          })}
        </tbody>
      </table>
      {isUndoAlike && approvals[0] && <UndoNote of={approvals[0]} />}
      <ErrorState error={actions.error} onRetry={actions.refetch} />
    </>
  );
}
