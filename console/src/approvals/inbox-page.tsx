import { Link } from "@tanstack/react-router";
import { CheckCheck, ListFilter } from "lucide-react";
import { useState } from "react";
import { useSearchState } from "../app/address.ts";
import { useToolsByName } from "../app/tool-list.ts";
import { isWanted, SignIns, useSignIns } from "../tools/sign-ins.tsx";
import { RISKS } from "../ui/badge.tsx";
import { Button, buttonClass } from "../ui/button.tsx";
import { Select } from "../ui/field.tsx";
import { Page } from "../ui/page.tsx";
import { Empty, ErrorState, Loading } from "../ui/states.tsx";
import { spellHidden } from "../ui/text.tsx";
import { EntryCard } from "./entry-card.tsx";
import { Shortcuts } from "./shortcuts.tsx";
import { Steady } from "./steady.tsx";
import { UncertainCard } from "./uncertain-card.tsx";
import { type Filters, usePending, useUncertain } from "./use-inbox.ts";

export default function InboxPage() {
  const [search, setSearch] = useSearchState();
  const filters = { tool: search.tool || undefined, risk: search.risk || undefined, for: search.for || undefined };
  const tools = new Set([...(useToolsByName().data?.keys() ?? []), ...(filters.tool ? [filters.tool] : [])]);
  const filter = (name: keyof typeof filters, label: string, options: string[][]) => (
    <Select
      aria-label={label}
      className="sm:w-40"
      value={filters[name] ?? ""}
      onChange={({ target }) => setSearch({ [name]: target.value })}
    >
      {options.map(([value, words]) => (
        <option key={value} value={value}>
          {words ?? spellHidden(value ?? "")}
        </option>
      ))}
    </Select>
  );
  const actions = (
    <>
      <Shortcuts />
      <Link to="/bulk" className={buttonClass()}>
        Decide in bulk
      </Link>
      <Link to="/grants" className={buttonClass()}>
        Grants
      </Link>
    </>
  );
  return (
    <Page title="Inbox" width="narrow" actions={actions}>
      <div className="flex gap-2">
        {filter("for", "Who can decide", [
          ["", "Anyone"],
          ["me", "For me"],
        ])}
        {filter("tool", "Tool", [["", "Any tool"], ...[...tools].map((name) => [name])])}
        {filter("risk", "Risk", [["", "Any risk"], ...Object.entries(RISKS)])}
      </div>
      <Waiting key={JSON.stringify(filters)} filters={filters} />
    </Page>
  );
}

function Waiting({ filters }: { filters: Filters }) {
  const [pages, setPages] = useState({ pending: 1, uncertain: 1 });
  const pending = usePending(filters, pages.pending);
  const uncertain = useUncertain(filters, pages.uncertain);
  const hasSignIns = useSignIns().data?.some(isWanted);
  // While more is being read, and if that fails, the cards and their open forms stay.
  const [last, setLast] = useState({ pending: pending.data, uncertain: uncertain.data });
  const now = { pending: pending.data ?? last.pending, uncertain: uncertain.data ?? last.uncertain };
  if (now.pending !== last.pending || now.uncertain !== last.uncertain) setLast(now);
  const error = pending.error ?? uncertain.error;
  const failure = <ErrorState error={error} onRetry={() => Promise.all([pending.refetch(), uncertain.refetch()])} />;
  if (!now.pending || !now.uncertain) return error ? failure : <Loading />;

  const { entries } = now.pending;
  const { actions } = now.uncertain;
  const more = (list: keyof typeof pages, words: string) =>
    now[list]?.hasMore && (
      <Button
        className="w-full"
        busy={{ pending, uncertain }[list].isPlaceholderData}
        onClick={() => setPages({ ...pages, [list]: pages[list] + 1 })}
      >
        {words}
      </Button>
    );
  const empty = Object.values(filters).some(Boolean) ? (
    <Empty
      icon={ListFilter}
      title={now.pending.hasMore ? "None of the oldest requests match" : "Nothing matches these filters"}
    />
  ) : (
    <Empty icon={CheckCheck} title="Nothing is waiting">
      When an agent needs a decision, it appears here at once.
    </Empty>
  );
  return (
    <Steady>
      <SignIns where={isWanted} />
      {actions.map((action) => (
        <UncertainCard key={action.id} action={action} />
      ))}
      {more("uncertain", "Show more uncertain actions")}
      {entries.map((entry) => (
        <EntryCard key={entry.key} entry={entry} />
      ))}
      {entries.length + actions.length === 0 && !hasSignIns && empty}
      {failure}
      {more("pending", "Show more")}
    </Steady>
  );
}
