import { lazy, Suspense } from "react";
import { Text } from "./text.tsx";
import { FoldedText } from "./value.tsx";

const Rendered = lazy(() => import("./markdown-rendered.tsx"));

// Some Markdown takes far longer to parse than its length suggests.
const LONGEST = 20_000;
const DEEP_NESTING = /^(?:[ \t]*(?:[>*+-]|\d+[.)])){30}/m;

/** A model's or a user's Markdown. HTML stays text, and an image becomes a link. */
export function Markdown({ children }: { children: string }) {
  if (children.length > LONGEST || DEEP_NESTING.test(children)) return <FoldedText>{children}</FoldedText>;
  return (
    <div className="markdown">
      <Suspense fallback={<Text>{children}</Text>}>
        <Rendered text={children} />
      </Suspense>
    </div>
  );
}
