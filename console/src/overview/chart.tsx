import type { ReactNode } from "react";
import { cx } from "../ui/cx.ts";

export interface Series<Row> {
  name: string;
  /** A text colour, which the bars take. */
  colour: string;
  /** Null if nothing is known. */
  value(row: Row): number | null;
}

export function Legend<Row>({ series }: { series: Series<Row>[] }) {
  return (
    <ul className="flex flex-wrap gap-x-3 text-xs text-muted">
      {series.map(({ name, colour }) => (
        <li key={name} className="flex items-center gap-1.5">
          <span className={cx("size-2 rounded-xs bg-current", colour)} />
          {name}
        </li>
      ))}
    </ul>
  );
}

/** Each series' part of a row, laid end to end. */
export function stack<Row>(series: Series<Row>[], row: Row) {
  let end = 0;
  return series.map(({ name, colour, value }) => {
    const size = value(row) ?? 0;
    end += size;
    return { name, colour, size, start: end - size, end };
  });
}

interface Props<Row> {
  title: string;
  rows: Row[];
  labelOf(row: Row): string;
  series: Series<Row>[];
  format(value: number): string;
  /** A round number for the top of the scale, given the tallest bar. */
  topOf(most: number): number;
  /** In place of the bars, if all are empty. */
  empty: ReactNode;
}

/** Stacked bars. They stretch to any width, so the labels are outside the drawing. */
export function BarChart<Row>({ title, rows, labelOf, series, format, topOf, empty }: Props<Row>) {
  const bars = rows.map((row) => ({ row, label: labelOf(row), parts: stack(series, row) }));
  const totalOf = (bar: (typeof bars)[number] | undefined) => bar?.parts.at(-1)?.end ?? 0;
  const tallest = bars.toSorted((one, other) => totalOf(other) - totalOf(one))[0];
  const top = topOf(totalOf(tallest));
  const shown = (value: number | null) => (value === null ? "–" : format(value));
  const ticks = [bars[0], bars[Math.floor(bars.length / 2)], bars.at(-1)];
  return (
    <section className="card min-w-0 space-y-3 p-4">
      <div className="flex flex-wrap items-baseline justify-between gap-x-4 gap-y-1">
        <h2 className="font-medium">{title}</h2>
        {series.length > 1 && <Legend series={series} />}
      </div>
      {totalOf(tallest) === 0 ? (
        <p className="grid h-44 place-content-center px-6 text-center text-muted">{empty}</p>
      ) : (
        <>
          <div
            role="img"
            aria-label={`${title}. The highest is ${format(totalOf(tallest))}, at ${tallest?.label}. A table follows.`}
            className="grid grid-cols-[auto_minmax(0,1fr)] gap-x-2 gap-y-1.5 pt-2 text-xs text-muted tabular-nums"
          >
            <div className="-my-2 flex flex-col justify-between text-right">
              <span>{format(top)}</span>
              <span>{format(top / 2)}</span>
              <span>0</span>
            </div>
            <svg
              aria-hidden="true"
              viewBox={`0 0 ${bars.length} 100`}
              preserveAspectRatio="none"
              className="h-32 w-full overflow-visible"
            >
              {[0, 50, 100].map((y) => (
                <path key={y} d={`M0 ${y}H${bars.length}`} vectorEffect="non-scaling-stroke" className="stroke-line" />
              ))}
              {bars.map(({ row, label, parts }, index) => (
                <g key={index} className="group">
                  <title>
                    {[label, ...series.map(({ name, value }) => `${name}: ${shown(value(row))}`)].join("\n")}
                  </title>
                  <rect x={index} width={1} height={100} className="fill-ink opacity-0 group-hover:opacity-5" />
                  {parts.map(({ name, colour, size, end }) => (
                    <rect
                      key={name}
                      x={index + 0.2}
                      width={0.6}
                      y={100 - (100 * end) / top}
                      height={(100 * size) / top}
                      className={cx("fill-current", colour)}
                    />
                  ))}
                </g>
              ))}
            </svg>
            <div className="col-start-2 flex justify-between">
              {ticks.map((bar, index) => (
                <span key={index}>{bar?.label}</span>
              ))}
            </div>
          </div>
          <details className="text-xs">
            <summary className="w-fit py-1 text-muted hover:text-ink">Show as a table</summary>
            <table aria-label={title} className="w-full text-right tabular-nums [&_:is(td,th)]:py-1">
              <thead className="text-muted">
                <tr>
                  {["Time", ...series.map(({ name }) => name)].map((name) => (
                    <th key={name} scope="col" className="font-medium first:text-left">
                      {name}
                    </th>
                  ))}
                </tr>
              </thead>
              <tbody>
                {bars.map(({ row, label }, index) => (
                  <tr key={index} className="border-t">
                    <th scope="row" className="text-left font-normal">
                      {label}
                    </th>
                    {series.map(({ name, value }) => (
                      <td key={name}>{shown(value(row))}</td>
                    ))}
                  </tr>
                ))}
              </tbody>
            </table>
          </details>
        </>
      )}
    </section>
  );
}
