import { Children, memo, type ReactNode } from "react";
import ReactMarkdown, { type Components } from "react-markdown";
import remarkGfm from "remark-gfm";
import { spellHidden } from "./text.tsx";

interface TreeNode {
  value?: string;
  children?: TreeNode[];
}

/** After parsing, since an entity such as `&#x202e;` makes a hidden character too. */
function showHidden(node: TreeNode): void {
  if (node.value) node.value = spellHidden(node.value);
  node.children?.forEach(showHidden);
}

/** A link says where it leads, since its words are someone else's. */
function OutsideLink({ href = "", children }: { href?: string; children?: ReactNode }) {
  if (!/^(https?:\/\/|mailto:)/i.test(href) || !URL.canParse(href)) return children;
  const { host, pathname, username } = new URL(href);
  // In https://bank.example@other.example, what looks like the host is a user name.
  const isPlain = !username && Children.toArray(children).join("") === href;
  return (
    <a href={href} target="_blank" rel="noreferrer" className="link">
      {children}
      {!isPlain && ` (${host || pathname})`}
    </a>
  );
}

const Heading = ({ children }: { children?: ReactNode }) => <p className="font-semibold">{children}</p>;

const COMPONENTS: Components = {
  a: OutsideLink,
  img: ({ src, alt }) => <OutsideLink href={String(src)}>{`Image: ${spellHidden(alt ?? "")}`}</OutsideLink>,
  input: ({ checked }) => (checked ? "☑" : "☐"),
  ...Object.fromEntries(["h1", "h2", "h3", "h4", "h5", "h6"].map((tag) => [tag, Heading])),
};

export default memo(function Rendered({ text }: { text: string }) {
  return (
    <ReactMarkdown remarkPlugins={[remarkGfm]} rehypePlugins={[() => showHidden]} components={COMPONENTS}>
      {text}
    </ReactMarkdown>
  );
});
