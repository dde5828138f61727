import type { ReactNode } from "react";
import { cx } from "./cx.ts";
import { humanize } from "./format.ts";

export const TONES = {
  neutral: "bg-sunken text-muted",
  accent: "bg-accent-soft text-accent",
  good: "bg-good-soft text-good",
  warn: "bg-warn-soft text-warn",
  bad: "bg-bad-soft text-bad",
};
export type Tone = keyof typeof TONES;

export function Badge({ tone = "neutral", children }: { tone?: Tone; children: ReactNode }) {
  return (
    <span
      className={cx(
        "inline-flex items-center gap-1 rounded-md px-1.5 py-0.5 text-xs font-medium whitespace-nowrap",
        TONES[tone],
      )}
    >
      {children}
    </span>
  );
}

const STATUSES: [Tone, string[]][] = [
  ["good", ["done", "succeeded", "approved", "answered"]],
  ["accent", ["queued", "running", "ready", "dispatched"]],
  ["warn", ["waiting", "pending", "uncertain"]],
  ["bad", ["failed", "denied", "rejected"]],
];

/** The status of a run, an action or an approval. */
export function StatusBadge({ status }: { status: string }) {
  return <Badge tone={STATUSES.find(([, names]) => names.includes(status))?.[0]}>{humanize(status)}</Badge>;
}

export const RISKS = { R0: "Harmless", R1: "Low risk", R2: "Medium risk", R3: "Irreversible" };

export function RiskBadge({ risk, canUndo }: { risk: keyof typeof RISKS; canUndo?: boolean | undefined }) {
  const words = risk === "R3" && canUndo ? "High risk" : RISKS[risk];
  return <Badge tone={risk === "R3" ? "bad" : risk === "R2" ? "warn" : "neutral"}>{words}</Badge>;
}
