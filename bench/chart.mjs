import { figure } from "./report.mjs";

const [LABELS, PANEL, LONGEST_BAR, ROW, TOP, MARGIN] = [200, 270, 205, 28, 72, 16];
// The chart brings its own background, because an image cannot know the colour of the page behind it.
const STYLE = `
  text { font: 14px system-ui, sans-serif; fill: #1f2328 } .strong { font-weight: 600 }
  .paper { fill: #fff; stroke: #d1d9e0 } .ours { fill: #0969da } .peer { fill: #818b98 } .floor { fill: none; stroke: #818b98 }
  @media (prefers-color-scheme: dark) { text { fill: #f0f6fc } .paper { fill: #151b23; stroke: #3d444d } .ours { fill: #4493f8 } }`;

const label = (x, y, words, isStrong) => `<text x="${x}" y="${y}"${isStrong ? ' class="strong"' : ""}>${words}</text>`;

/** Horizontal bars, as SVG. Each row has a value for each panel, and each panel has its own scale from zero. */
export function barChart({ title, panels, rows }) {
  const [width, height] = [LABELS + PANEL * panels.length, TOP + ROW * rows.length + MARGIN / 2];
  const leftOf = (panel) => LABELS + PANEL * panel;

  function bar({ kind, values }, panel, top) {
    const most = Math.max(...rows.map((row) => row.values[panel]));
    const length = Math.max(1, Math.round((LONGEST_BAR * values[panel]) / most));
    const rectangle = `<rect class="${kind}" x="${leftOf(panel)}" y="${top}" width="${length}" height="18"/>`;
    return rectangle + label(leftOf(panel) + length + 6, top + 14, figure(values[panel]), kind === "ours");
  }
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" role="img">`,
    `<title>${title}</title>`,
    `<style>${STYLE}\n</style>`,
    `<rect class="paper" x="0.5" y="0.5" width="${width - 1}" height="${height - 1}" rx="6"/>`,
    label(MARGIN, 28, title, true),
    ...panels.map((name, panel) => label(leftOf(panel), TOP - 12, name)),
    ...rows.flatMap((row, index) => [
      label(MARGIN, TOP + ROW * index + 14, row.name, row.kind === "ours"),
      ...panels.map((_, panel) => bar(row, panel, TOP + ROW * index)),
    ]),
    "</svg>\n",
  ].join("\n");
}
