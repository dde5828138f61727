import type { Run } from "../app/api.ts";

/** "840 ms", "4.2 s", "3 min 5 s", "2 d 4 h". */
export function formatDuration(ms: number): string {
  if (ms < 999.5) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 9950) return `${Number((ms / 1000).toFixed(1))} s`;
  const seconds = Math.round(ms / 1000);
  const parts: [number, string][] = [
    [Math.floor(seconds / 86_400), "d"],
    [Math.floor(seconds / 3600) % 24, "h"],
    [Math.floor(seconds / 60) % 60, "min"],
    [seconds % 60, "s"],
  ];
  const first = parts.findIndex(([count]) => count > 0);
  const shown = parts.slice(first, first + 2).filter(([count]) => count > 0);
  return shown.map((part) => part.join(" ")).join(" ");
}

export const between = (from: string, to: string) => formatDuration(Date.parse(to) - Date.parse(from));

/** One model call often costs less than a cent, so a small amount keeps two digits that count. */
export function formatCost(usd: number): string {
  const digits = usd > 0 && usd < 0.1 ? { maximumSignificantDigits: 2 } : {};
  return usd.toLocaleString("en", { style: "currency", currency: "USD", ...digits });
}

export const formatCompact = (count: number) =>
  count.toLocaleString("en", { notation: "compact", maximumFractionDigits: 1 });

export const tokensOf = ({ input_tokens = 0, output_tokens = 0 }: Partial<Run["usage"]>) =>
  input_tokens + output_tokens;

/** "1.2K tokens", "$0.004", or less if that is not known. */
export function usageParts(usage: Partial<Run["usage"]> = {}): string[] {
  const tokens = tokensOf(usage);
  return [tokens > 0 && `${formatCompact(tokens)} tokens`, usage.cost_usd && formatCost(usage.cost_usd)].filter(
    (part) => typeof part === "string",
  );
}
