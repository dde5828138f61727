import { Link } from "@tanstack/react-router";
import { ChevronDown, ScrollText } from "lucide-react";
import { BY_CONFIG, type SettingChange } from "../../../src/core/model/audit.ts";
import { api, type Json, type Reply, stringifyJson } from "../app/api.ts";
import { useFormerMembers, useMembers } from "../app/me.ts";
import { textIn } from "../editor/values.ts";
import { formatShortTime, midnight } from "../ui/dates.ts";
import { FilterBar, FilterInput, FilterSelect, type Option, useFilters } from "../ui/filters.tsx";
import { formatTime } from "../ui/format.ts";
import { LIST } from "../ui/list.tsx";
import { Paged } from "../ui/paged.tsx";
import { Empty } from "../ui/states.tsx";
import { Text } from "../ui/text.tsx";
import { Value } from "../ui/value.tsx";
import { AuditHead } from "./audit-head.tsx";
import { OPERATIONS, wordChange, wordsFor } from "./audit-words.ts";
import { SettingsPage } from "./settings-page.tsx";

type AuditEntry = Reply<typeof api.audit.list>["entries"][number];

const FILTERS = ["by", "operation", "target", "from", "to"] as const;
const PAGES: Record<string, string> = {
  "approvals.decide": "/approvals",
  "actions.resolve": "/actions",
  "runs.cancel": "/runs",
};

export default function AuditPage() {
  const filters = useFilters(FILTERS);
  const { from, to, ...rest } = filters;
  const input = { ...rest, since: midnight(from), until: midnight(to, 1) };
  const { data: members = [] } = useMembers();
  // By email, since the first owner's id is also that of the server's key.
  const people = [...members, ...useFormerMembers()].map(({ email }): Option => [email, email]);
  const isFiltered = Object.keys(filters).length > 0;
  return (
    <SettingsPage tab="Audit log">
      <div className="flex flex-col gap-3">
        <AuditHead />
        <FilterBar names={FILTERS}>
          <FilterInput name="by" label="Who" options={people} />
          <FilterSelect name="operation" label="What" options={OPERATIONS} />
          <FilterInput name="target" label="Target" />
          <FilterInput name="from" label="From" type="date" />
          <FilterInput name="to" label="To" type="date" />
        </FilterBar>
        <Paged
          queryKey={["audit", input]}
          read={(cursor) => api.audit.list({ ...input, limit: 50, cursor })}
          rowsOf={({ entries }) => entries}
          empty={
            <Empty icon={ScrollText} title={isFiltered ? "Nothing matches these filters" : "Nothing is logged yet"} />
          }
        >
          {(entries) => (
            <ul className={LIST}>
              {entries.map((entry) => (
                <Entry key={entry.id} {...entry} />
              ))}
            </ul>
          )}
        </Paged>
      </div>
    </SettingsPage>
  );
}

/** What an entry is about, in words. Ids are left for the opened entry. */
function subjectOf({ operation, target, details }: Pick<AuditEntry, "operation" | "target" | "details">): string {
  if (operation.startsWith("auth.") && operation !== "auth.resetPassword") return "";
  if (operation.startsWith("hold."))
    return target === "restore"
      ? "after a restore"
      : `on ${textIn(details.agent ?? details.tool ?? details.app) || "all writes"}`;
  const isName = /^(agents|tools|providers|mcpServers|secrets|mySecrets|plugins)\.(?!import)/.test(operation);
  return isName ? target : textIn(details.decision ?? details.outcome ?? details.name ?? details.email);
}

/** Whoever has no email is no one person. */
function whoOf({ by, email, via }: AuditEntry): string {
  if (by === BY_CONFIG) return "The config file";
  return email ?? { library: "The library", cli: "The command line" }[via] ?? "The server's key";
}

const MOST_SUMMED_UP = 3;

function Entry(entry: AuditEntry) {
  const { at, operation, target, via, api_key_id, actor_id, details, calls = [] } = entry;
  const subject = subjectOf({ operation, target, details });
  const page = PAGES[operation];
  const who = [whoOf(entry), api_key_id && "with an API key", actor_id && `for ${actor_id}`].filter(Boolean);
  const lines = [
    ...calls.map(
      ({ tool, preview, args }) =>
        `${tool}: ${preview ?? (args === undefined ? "long arguments" : stringifyJson(args))}`,
    ),
    ...((details.changes ?? []) as SettingChange[]).map(wordChange),
  ];
  const more = lines.length - MOST_SUMMED_UP;
  const summary = [...lines.slice(0, MOST_SUMMED_UP), ...(more > 0 ? [`And ${more} more`] : [])];
  return (
    <li>
      <details className="group">
        <summary className="flex list-none items-start gap-3 px-4 py-2 -outline-offset-2 hover:bg-sunken/50">
          <span className="grid min-w-0 flex-1 gap-x-4 lg:grid-cols-[minmax(0,3fr)_minmax(0,2fr)_auto]">
            <span>
              <span className="mr-1 font-medium">{wordsFor(operation)}</span> {subject && <Text>{subject}</Text>}
              {[...new Set(summary)].map((line) => (
                <span key={line} className="line-clamp-2 text-xs text-muted wrap-anywhere">
                  <Text>{line}</Text>
                </span>
              ))}
            </span>
            <span className="text-muted max-lg:text-xs">
              <Text>{who.join(" ")}</Text>
            </span>
            <time dateTime={at} className="text-muted tabular-nums max-lg:text-xs">
              {formatShortTime(at)}
            </time>
          </span>
          <ChevronDown className="mt-0.5 size-4 shrink-0 text-muted group-open:rotate-180" />
        </summary>
        <div className="space-y-2 px-4 pt-1 pb-3 text-xs">
          <Value
            value={{
              time: formatTime(at),
              operation,
              target,
              via,
              ...(api_key_id && { api_key_id }),
              ...details,
              ...(calls.length > 0 && { calls: calls as Json }),
            }}
          />
          {page && (
            <Link to={`${page}/${target}` as string} className="link">
              Open it
            </Link>
          )}
        </div>
      </details>
    </li>
  );
}
