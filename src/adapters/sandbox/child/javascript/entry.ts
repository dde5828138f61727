// Models often wrap a cell in a function and never call it. Such a cell must not pass for one that did its work.

import type { AnyNode, parse, Token } from "acorn";

const MAY_HAVE_FUNCTION = /=>|\bfunction\b|\bexports\b/;

/**
 * The code, with an ending that calls the function which the cell is or exports as its default, or that throws if the
 * cell's work is in a function which nothing calls. `code` has `exports.x = …` in place of each export.
 */
export function withEntry(code: string, parser: () => typeof parse): string {
  if (!MAY_HAVE_FUNCTION.test(code)) return code;
  const tokens: Token[] = [];
  let body: AnyNode[];
  try {
    const lenient = { allowAwaitOutsideFunction: true, allowReturnOutsideFunction: true };
    ({ body } = parser()(code, { ecmaVersion: "latest", onToken: tokens, ...lenient }));
  } catch {
    // The interpreter says what is wrong with it.
    return code;
  }
  const textOf = ({ start, end }: { start: number; end: number }) => code.slice(start, end);
  const expressionOf = (node: AnyNode) => (node.type === "ExpressionStatement" ? node.expression : undefined);
  const exportOf = (node: AnyNode) => {
    const set = expressionOf(node);
    return set?.type === "AssignmentExpression" && textOf(set.left).startsWith("exports.") ? set : undefined;
  };
  const isPreamble = (node: AnyNode) => /^("use strict"|Object\.defineProperty\(exports\b|;)/.test(textOf(node));
  const statements = body.filter((node) => !isPreamble(node));

  const last = statements.at(-1);
  const wrapper = last && expressionOf(last);
  if (last && isFunction(wrapper))
    return `${code.slice(0, last.start)};${calling(`(${textOf(last).replace(/;$/, "")})`, wrapper)}`;

  const functions = new Map(statements.flatMap(functionsIn));
  const plainExports = statements.filter((node) => exportOf(node)?.right.type === "Identifier");
  const uses = tokens.filter((token) => functions.has(textOf(token)));
  const isUsed = (name: string, own: AnyNode) =>
    uses.some(
      (use) =>
        textOf(use) === name && ![own, ...plainExports].some(({ start, end }) => start <= use.start && use.end <= end),
    );
  const unused = new Map([...functions].filter(([name, { declaration }]) => !isUsed(name, declaration)));

  const exported = statements.map(exportOf).find((set) => set && /^exports\.\s*default$/.test(textOf(set.left)));
  if (exported) {
    const { right } = exported;
    const entry = isFunction(right) ? right : unused.get(textOf(right))?.value;
    if (entry && !/exports\.default\(/.test(code)) return `${code}\n;${calling("exports.default", entry)}`;
    if (
      right.type === "ObjectExpression" &&
      right.properties.some((one) => one.type === "Property" && isFunction(one.value))
    ) {
      return `${code}\n;${refusal("The exported object's methods were never called, so they did not run.")}`;
    }
  }

  const onlyDeclares = statements.every((node) => plainExports.includes(node) || /Declaration$/.test(node.type));
  const awaitsAtTop = statements.some(
    (node) => functionsIn(node).length === 0 && /\b(await|tools)\b/.test(textOf(node)),
  );
  const idle = unused.has("main") ? "main" : onlyDeclares && !awaitsAtTop && [...unused.keys()].at(-1);
  return idle ? `${code}\n;${refusal(`${idle}() was never called, so it did not run.`)}` : code;
}

type FunctionNode = Extract<AnyNode, { params: unknown }>;

function isFunction(node: AnyNode | null | undefined): node is FunctionNode {
  return node?.type === "ArrowFunctionExpression" || node?.type === "FunctionExpression";
}

function functionsIn(node: AnyNode): [string, { declaration: AnyNode; value: FunctionNode }][] {
  if (node.type === "FunctionDeclaration" && node.id) return [[node.id.name, { declaration: node, value: node }]];
  if (node.type !== "VariableDeclaration") return [];
  return node.declarations.flatMap((declaration) => {
    const { id, init } = declaration;
    return id.type === "Identifier" && isFunction(init) ? [[id.name, { declaration, value: init }]] : [];
  });
}

/** A function that wants arguments is not called, since a guess at them could go into a write. */
function calling(callee: string, { params, generator }: FunctionNode): string {
  if (params.length === 0 && !generator) return `return ${callee}();`;
  return refusal("The cell's function cannot be called without arguments, so it did not run.");
}

function refusal(cause: string): string {
  // An error that has no stack names no line, and this one is on none of the cell's.
  const message = JSON.stringify(`${cause} Write the code at the top level of the cell.`);
  return `throw Object.assign(new Error(${message}), { stack: "" });`;
}
