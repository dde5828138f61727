import { readFileSync, writeFileSync } from "node:fs";
import { TARGETS_HEAD, table } from "./report.mjs";

const PAGE = new URL("../docs/benchmarks.md", import.meta.url);
const CHART = new URL("../docs/benchmark.svg", import.meta.url);

const cellsOf = (line) =>
  line
    .slice(1, -1)
    .split("|")
    .map((cell) => cell.trim());

/** One table of all the headline targets in a text, or nothing if it has none. */
export function targetsIn(text) {
  const rows = (text.match(/^\|.*(\n\|.*)*/gm) ?? [])
    .map((lines) => lines.split("\n").map(cellsOf))
    .filter(([head]) => head.join() === TARGETS_HEAD.join())
    .flatMap((lines) => lines.slice(2));
  return rows.length > 0 ? table(TARGETS_HEAD, rows) : "";
}

const unpadded = (text) =>
  text.replace(/^\|.*/gm, (line) =>
    /^[-| ]+$/.test(line) ? line.replace(/ *-+ */g, "---") : line.replace(/ {2,}\|/g, " |"),
  );

function withSection(page, name, text) {
  const section = new RegExp(`(<!-- ${name} -->).*?(<!-- /${name} -->)`, "s");
  if (!section.test(page)) throw new Error(`Add <!-- ${name} --> and <!-- /${name} --> to docs/benchmarks.md.`);
  return page.replace(section, (_, start, end) => `${start}\n${unpadded(text)}\n\n${end}`);
}

/** Rewrites what stands between a section's two comments on the page, and the summary of targets. */
export function publish(name, { text, chart }) {
  const page = withSection(withSection(readFileSync(PAGE, "utf8"), name, text), "targets", "");
  writeFileSync(PAGE, withSection(page, "targets", targetsIn(page)));
  if (chart) writeFileSync(CHART, chart);
}
