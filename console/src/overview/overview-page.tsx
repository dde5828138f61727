import { useQuery } from "@tanstack/react-query";
import type { Figures, Overview } from "../../../src/features/overview/contract.ts";
import { useSearchState } from "../app/address.ts";
import { api } from "../app/api.ts";
import { formatCompact, formatCost, formatDuration, tokensOf } from "../runs/figures.ts";
import type { Option } from "../ui/filters.tsx";
import { formatNumber, plural } from "../ui/format.ts";
import { Page } from "../ui/page.tsx";
import { Segments } from "../ui/segments.tsx";
import { Loaded } from "../ui/states.tsx";
import { AlwaysApproved } from "./always-approved.tsx";
import { BarChart, type Series } from "./chart.tsx";
import { bucketLabel, countTop, durationTop, periodOf, roundTop } from "./scales.ts";
import { approvalRate, settledIn, ToolRates } from "./tool-rates.tsx";

const PERIODS: Option[] = [
  ["1", "24 hours"],
  ["7", "7 days"],
  ["30", "30 days"],
  ["90", "90 days"],
];

const failuresOf = ({ runs, rejected_runs }: Figures) => runs.failed - rejected_runs;

const RUNS: Series<Figures>[] = [
  { name: "Done", colour: "text-primary", value: ({ runs }) => runs.done },
  { name: "Open", colour: "text-primary/45", value: ({ runs }) => runs.queued + runs.running + runs.waiting },
  { name: "Failed", colour: "text-bad", value: failuresOf },
  { name: "Rejected", colour: "text-warn", value: ({ rejected_runs }) => rejected_runs },
  { name: "Cancelled", colour: "text-line-strong", value: ({ runs }) => runs.cancelled },
];
const TOKENS: Series<Figures>[] = [
  { name: "In", colour: "text-primary", value: ({ usage }) => usage.input_tokens },
  { name: "Out", colour: "text-primary/45", value: ({ usage }) => usage.output_tokens },
];
const COST: Series<Figures>[] = [{ name: "Cost", colour: "text-primary", value: ({ usage }) => usage.cost_usd }];
const WAIT: Series<Figures>[] = [
  { name: "Median", colour: "text-primary", value: ({ decisions }) => decisions.median_seconds },
];

const formatSeconds = (seconds: number | null) => (seconds === null ? "–" : formatDuration(seconds * 1000));

export default function OverviewPage() {
  const [search, change] = useSearchState();
  const [days] = PERIODS.find(([value]) => value === search.days) ?? ["7"];
  const query = useQuery({
    queryKey: ["overview", days],
    queryFn: () => api.overview(periodOf(Number(days), new Date())),
    // Summing a period at each event would keep a busy server at it.
    refetchInterval: 60_000,
  });
  return (
    <Page
      title="Overview"
      actions={<Segments label="Period" options={PERIODS} value={days} onChange={(days) => change({ days })} />}
    >
      <Loaded query={query}>{(overview) => <Charts overview={overview} />}</Loaded>
    </Page>
  );
}

function Charts({ overview }: { overview: Overview }) {
  const { runs, rejected_runs, usage, writes, decisions, buckets, tools, has_unpriced } = overview;
  const over = { rows: buckets, labelOf: bucketLabel };
  const slowest = decisions.count > 0 ? `9 in 10 within ${formatSeconds(decisions.p90_seconds)}` : "No decisions";
  const totals = [
    [
      "Runs",
      formatNumber(Object.values(runs).reduce((sum, count) => sum + count)),
      `${formatNumber(failuresOf(overview))} failed${rejected_runs > 0 ? `, ${formatNumber(rejected_runs)} rejected` : ""}`,
    ],
    [
      "Spend",
      usage.cost_usd === null ? "–" : formatCost(usage.cost_usd),
      `${formatCompact(tokensOf(usage))} tokens${has_unpriced ? ". Models with no price are left out" : ""}`,
    ],
    ["Median time to decision", formatSeconds(decisions.median_seconds), slowest],
    ["Approval rate", approvalRate(tools), `Of ${plural(settledIn(tools), "settled call")}`],
    [
      "Questions per 100 writes",
      writes.questions_per_hundred ?? "–",
      `${formatNumber(writes.asked)} of ${plural(writes.count, "write")}`,
    ],
  ];
  const isUnpriced = usage.cost_usd === null && tokensOf(usage) > 0;
  const noSpend = isUnpriced ? "These models have no price. Add them to “prices” in the config." : "Nothing was spent.";
  return (
    <>
      <dl className="grid grid-cols-2 gap-3 lg:grid-cols-5">
        {totals.map(([name, figure, note]) => (
          <div key={name} className="card p-4">
            <dt className="text-xs text-muted">{name}</dt>
            <dd className="mt-1 text-2xl font-semibold tracking-tight">{figure}</dd>
            <dd className="text-xs text-muted">{note}</dd>
          </div>
        ))}
      </dl>
      <div className="grid grid-cols-1 items-start gap-3 lg:grid-cols-2">
        <BarChart
          {...over}
          title="Runs"
          series={RUNS}
          format={formatNumber}
          topOf={countTop}
          empty="No run was started."
        />
        <BarChart
          {...over}
          title="Median time to decision"
          series={WAIT}
          format={formatSeconds}
          topOf={durationTop}
          empty="Nothing was decided."
        />
        <BarChart {...over} title="Spend" series={COST} format={formatCost} topOf={roundTop} empty={noSpend} />
        <BarChart
          {...over}
          title="Tokens"
          series={TOKENS}
          format={formatCompact}
          topOf={countTop}
          empty="No tokens were used."
        />
      </div>
      <ToolRates tools={tools} />
      <AlwaysApproved overview={overview} />
    </>
  );
}
