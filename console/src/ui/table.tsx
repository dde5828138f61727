import type { ReactNode } from "react";
import { cx } from "./cx.ts";

export interface Column<Row> {
  header: string;
  cell(row: Row): ReactNode;
  /** Left out on a phone. */
  wideOnly?: boolean;
  align?: "right";
  className?: string;
}

interface Props<Row> {
  label: string;
  columns: Column<Row>[];
  rows: readonly Row[];
  rowKey(row: Row): string;
}

/** To make a whole row a link, give one cell's link the class `after:absolute after:inset-0`. */
export function Table<Row>({ label, columns, rows, rowKey }: Props<Row>) {
  const classOf = ({ wideOnly, align, className }: Column<Row>) =>
    cx(
      "px-3 py-2 first:pl-4 last:pr-4",
      wideOnly && "max-md:hidden",
      align ? "text-right tabular-nums" : "text-left",
      className,
    );
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it.
    <section aria-label={label} tabIndex={0} className="card relative overflow-x-auto">
      <table className="w-full">
        <thead className="text-xs whitespace-nowrap text-muted">
          <tr>
            {columns.map((column) => (
              <th key={column.header} scope="col" className={cx(classOf(column), "font-medium")}>
                {column.header}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={rowKey(row)} className="relative border-t hover:bg-sunken/50">
              {columns.map((column) => (
                <td key={column.header} className={classOf(column)}>
                  {column.cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}
