import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import GithubSlugger from "github-slugger";
import { fromMarkdown } from "mdast-util-from-markdown";
import { tempFolder } from "../support/temp.js";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const read = (path) => readFileSync(join(ROOT, path), "utf8");

const nodesUnder = (node) => [node, ...(node.children ?? []).flatMap(nodesUnder)];
const textOf = (node) => node.value ?? node.children.map(textOf).join("");

function readPage(path) {
  const nodes = nodesUnder(fromMarkdown(read(path)));
  const ofType = (...types) => nodes.filter(({ type }) => types.includes(type));
  const slugger = new GithubSlugger();
  const blocks = ofType("code").map((node) => {
    const before = nodes[nodes.indexOf(node) - 1];
    return {
      page: path,
      place: `${path}:${node.position.start.line}`,
      language: node.lang ?? "text",
      text: node.value,
      /** The comment just before it. */
      mark: (before.type === "html" && /^<!-- (.*) -->$/.exec(before.value)?.[1]) || "",
      /** The name in its first line, if that is a comment that names a file. */
      file: /^(?:#|\/\/) ([\w./-]+\.\w+)\n/.exec(node.value)?.[1],
    };
  });
  return {
    path,
    blocks,
    spans: ofType("inlineCode").map(({ value }) => value),
    links: ofType("link", "image").map(({ url }) => url),
    anchors: ofType("heading").map((heading) => slugger.slug(textOf(heading))),
  };
}

const manual = readdirSync(join(ROOT, "docs"), { recursive: true }).filter((name) => name.endsWith(".md"));
export const PAGES = ["README.md", ...manual.map((name) => `docs/${name.replaceAll("\\", "/")}`)].map(readPage);

export function save(folder, name, text) {
  mkdirSync(dirname(join(folder, name)), { recursive: true });
  writeFileSync(join(folder, name), `${text}\n`);
}

/** A reader's project, with the built package and the others that examples import. */
export function readersFolder() {
  const folder = tempFolder();
  mkdirSync(join(folder, "node_modules"));
  for (const [name, from] of Object.entries({ onceover: ".", ai: "node_modules/ai", zod: "node_modules/zod" })) {
    symlinkSync(join(ROOT, from), join(folder, "node_modules", name), "junction");
  }
  return folder;
}
