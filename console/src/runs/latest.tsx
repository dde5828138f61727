import { type ReactNode, useState } from "react";
import { Button } from "../ui/button.tsx";
import { formatNumber } from "../ui/format.ts";

interface Props<Item> {
  items: readonly Item[];
  /** How many are drawn at first, and with each click. */
  most: number;
  children(shown: Item[]): ReactNode;
}

/** The end of a long list. Its start stays where it was as the list grows, so nothing moves under the reader. */
export function Latest<Item>({ items, most, children }: Props<Item>) {
  const [hidden, setHidden] = useState(Math.max(0, items.length - most));
  return (
    <>
      {hidden > 0 && (
        <Button className="mb-3 w-full" onClick={() => setHidden(Math.max(0, hidden - most))}>
          Show earlier ({formatNumber(hidden)} more)
        </Button>
      )}
      {children(items.slice(hidden))}
    </>
  );
}
