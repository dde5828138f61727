import { Link } from "@tanstack/react-router";
import { type ReactNode, useMemo } from "react";
import { useParam } from "../app/address.ts";
import type { Run } from "../app/api.ts";
import { CancelButton } from "../runs/cancel-button.tsx";
import { usageParts } from "../runs/figures.ts";
import { useFollow } from "../runs/follow.ts";
import { useJournal, useRun } from "../runs/journal.ts";
import { Latest } from "../runs/latest.tsx";
import { hasEnded, useRunName } from "../runs/names.ts";
import { Needs } from "../runs/needs.tsx";
import { RunError } from "../runs/run-error.tsx";
import { waitText } from "../runs/wording.ts";
import { BackLink } from "../ui/back-link.tsx";
import { StatusBadge } from "../ui/badge.tsx";
import { buttonClass } from "../ui/button.tsx";
import { Markdown } from "../ui/markdown.tsx";
import { Page } from "../ui/page.tsx";
import { Empty, Loaded, Notice } from "../ui/states.tsx";
import { spellHidden } from "../ui/text.tsx";
import { FoldedText } from "../ui/value.tsx";
import { sittingOf } from "./rounds.ts";
import { TurnRow } from "./turn-row.tsx";
import { Writes } from "./writes.tsx";

const BACK = <BackLink to="/roundtables">Roundtables</BackLink>;

export default function RoundsPage() {
  const id = useParam("runId");
  const query = useRun(id);
  if (query.data?.kind === "roundtable") return <Rounds key={id} run={query.data} />;
  return (
    <Page title="Rounds" above={BACK}>
      <Loaded query={query}>{() => <Empty title="This run is not a roundtable's" />}</Loaded>
    </Page>
  );
}

function Section({ title, note, children }: { title: string; note?: string; children: ReactNode }) {
  return (
    <section aria-label={title} className="card flex min-w-0 flex-col gap-3 p-4">
      <h2 className="font-semibold">
        {title} <span className="text-xs font-normal text-muted">{note}</span>
      </h2>
      {children}
    </section>
  );
}

function Rounds({ run }: { run: Run }) {
  const [journal, drafts, runName] = [useJournal(run), useFollow(run), useRunName()];
  const { table, task, rounds, reporter } = useMemo(() => sittingOf(journal.data ?? []), [journal.data]);
  const report = run.answer ?? drafts.find(({ run_id }) => run_id === reporter?.child_run_id)?.text;
  const status = (
    <span className="flex flex-wrap items-center gap-2" role="status">
      <StatusBadge status={run.status} />
      {waitText(run)}
      <span className="text-xs">{usageParts(run.usage).join(" · ")}</span>
    </span>
  );
  const actions = (
    <>
      <Link to="/runs/$runId" params={{ runId: run.id }} className={buttonClass()}>
        Open the timeline
      </Link>
      <CancelButton run={run} />
    </>
  );
  return (
    <Page title={spellHidden(runName(run))} above={BACK} description={status} actions={actions}>
      <RunError run={run} />
      <Loaded query={journal}>
        {(facts) =>
          facts.length > 0 ? (
            <>
              {task && (
                <Section title="Task">
                  <div>
                    <FoldedText>{task}</FoldedText>
                  </div>
                </Section>
              )}
              <Latest items={rounds} most={20}>
                {(shown) =>
                  shown.map(([round, turns]) => (
                    <Section key={round} title={`Round ${round}`} note={table && `of at most ${table.max_rounds}`}>
                      <ol>
                        {turns.map((turn) => (
                          <TurnRow key={turn.child_run_id} {...{ turn, run, drafts }} />
                        ))}
                      </ol>
                    </Section>
                  ))
                }
              </Latest>
            </>
          ) : (
            hasEnded(run) && <Notice>The rounds of this run were not kept.</Notice>
          )
        }
      </Loaded>
      <Needs run={run} />
      <div className="grid items-start gap-4 lg:grid-cols-[3fr_2fr]">
        <Section title="Report" note={report && reporter && `by ${reporter.agent}`}>
          {report ? (
            <Markdown>{report}</Markdown>
          ) : (
            <p className="text-muted">{hasEnded(run) ? "None was written." : "It is written after the last round."}</p>
          )}
        </Section>
        <Section title="Writes" note="as recorded, whatever a seat says">
          <Writes run={run} />
        </Section>
      </div>
    </Page>
  );
}
