import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { ruleWarnings } from "../../src/core/policy/lints.js";
import { policyProblems } from "../../src/core/policy/problems.js";
import { compileExpression } from "../../src/lib/cel/cel.js";
import { seededRandom } from "../faults/life.mjs";

const evaluate = async (source, args) => (await compileExpression(source)).evaluate({ args });
const within = (path, folder) => evaluate("pathWithin(args.path, args.folder)", { path, folder });
const commands = (line) => evaluate("commands(args)", line);

test.each([
  ["/srv/drafts/a/b.txt", "/srv/drafts", true],
  ["/srv/drafts", "/srv/drafts/", true],
  ["/srv/./x/../drafts//..a", "/srv/drafts", true],
  ["/etc/passwd", "/", true],
  ["/srv/drafts/../private/x", "/srv/drafts", false],
  ["/srv/drafts/..", "/srv/drafts", false],
  ["/srv/drafts-old/x", "/srv/drafts", false],
  ["/srv/Drafts/x", "/srv/drafts", false],
  ["c:/Work/a.txt", "C:\\work", true],
  ["C:\\work\\..\\x", "C:\\work", false],
  ["D:\\work\\x", "C:\\work", false],
])("pathWithin(%j, %j) is %s", async (path, folder, value) => expect(await within(path, folder)).toEqual({ value }));

test.each([
  ["drafts/x", "/srv/drafts"],
  ["/srv/drafts/x", "drafts"],
  ["~/x", "/"],
  ["", "/"],
  ["/srv/drafts/..\\x", "/srv/drafts"],
  ["/srv/x\0/../drafts/y", "/srv/drafts"],
  [7, "/"],
])("pathWithin(%j, %j) is an error", async (path, folder) =>
  expect(await within(path, folder)).toHaveProperty("error"),
);

test.each([
  ["git add x && git push", "git,add,x git,push"],
  ["a;b|c||d&e|&f\ng &", "a b c d e f g"],
  ["a &&\n\n b", "a b"],
  ["g'i't \"pu\"sh\\\n -f # && x\nb a#b", "git,push,-f b,a#b"],
  ["echo '$(x)>;' \"\\$y&&\" \\; '' *.ts {}", "echo,$(x)>;,$y&&,;,,*.ts,{}"],
  ["make A=1 && 'B=2' c", "make,A=1 B=2,c"],
  ["a # x \\\nb", "a b"],
])("commands(%j)", async (line, expected) => {
  expect(await commands(line)).toEqual({ value: expected.split(" ").map((one) => one.split(",")) });
});

test.each([
  ...["a $(b)", "a `b`", 'a "$(b)"', 'a "`b`"', "a $B", 'a "$B"', "a $'\\x3b'", "a <(b)", 'a "$\\\n(b)"'],
  ...["a > f", "a >>f", "a 2>&1", "a &>f", "a <f", "a <<E\nb\nE", "(a)", "{ a; }", "a {b,c}", "if a; then b; fi"],
  ...["a 'b", 'a "b', "a \\", "a &&", "; a", "a ;; b", "! a"],
  ...["A=1 git push", "a && A='x y' b", "PATH=/tmp; a", "A+=1 b"],
])("commands(%j) is an error", async (line) => expect(await commands(line)).toHaveProperty("error"));

test.skipIf(process.platform === "win32")("whatever line it accepts, the shell reads as the same words", async () => {
  const random = seededRandom(1);
  const pieces = ["x", "y", " ", " ", "\t", "'", '"', "\\", "#", "\r", "$", "\\\n", "; p ", " && p ", "\np "];
  const lines = Array.from({ length: 3000 }, () =>
    Array.from({ length: 8 }, () => pieces[Math.floor(random() * pieces.length)]).join(""),
  );
  const read = await Promise.all(lines.map(async (rest) => ({ line: `p ${rest}`, ...(await commands(`p ${rest}`)) })));
  const accepted = read.filter(({ value }) => value?.every(([name]) => name === "p"));
  const input = ["p() { printf '[%s]' p \"$@\"; printf '|'; }", ...accepted.map(({ line }) => `${line}\n\nprintf @`)];
  const printed = execFileSync("/bin/sh", { input: input.join("\n"), encoding: "utf8" }).split("@");
  const shown = (found) => found.map((words) => `[${words.join("][")}]|`).join("");
  expect(accepted.length).toBeGreaterThan(500);
  expect(printed.slice(0, -1)).toEqual(accepted.map(({ value }) => shown(value)));
});

const warningsOf = (when, then = "allow", tools = []) => ruleWarnings({ rules: [{ when, then }] }, tools, "");

test.each([
  ["args.path.startsWith('/srv/drafts/')", "allow", { path: "/srv/drafts/x" }, { path: "/srv/drafts/../private/x" }],
  ['args.path.startsWith("drafts/")', "allow", { path: "drafts/x" }, { path: "drafts/../private/x" }],
  ["args.command.startsWith('git add')", "allow", { command: "git add x" }, { command: "git add x && git push" }],
  ["args.command.startsWith('git push')", "deny", { command: "ls; git push" }, { command: "git" }],
  ["!args.cmd.startsWith('ls')", "ask", { cmd: "ls; rm x" }, { cmd: "ls -l" }],
  ["args.url.startsWith('https://a.com')", "allow", { url: "https://a.com/x" }, { url: "https://a.com.b.net/" }],
])("%s is flagged, with a rule that is right and is not flagged", async (when, then, matched, unmatched) => {
  const [, better] = (await warningsOf(when, then))[0].split(/write: /i);
  expect([await evaluate(better, matched), await evaluate(better, unmatched)]).toEqual([
    { value: true },
    { value: false },
  ]);
  expect(await warningsOf(better, then)).toEqual([]);
});

test("a prefix of anything else is not flagged", async () => {
  const fine = ["args.id.startsWith('A-')", "tool.startsWith('crm.')", "args.branch.startsWith('fix/')"];
  expect(await warningsOf(fine.join(" && "))).toEqual([]);
});

test("an argument that the tool does not have is flagged, unless its schema is open", async () => {
  const properties = { amount: {}, to: { properties: { iban: {} } }, extra: { type: "object" } };
  const tools = [{ name: "refund", input_schema: { properties } }];
  expect(await warningsOf("args.amuont < 5 && args.to.ibn == 'x' && args.extra.any == 1", "allow", tools)).toEqual([
    expect.stringMatching(/^rules\[0\]: args.amuont could not be evaluated.*"amount"/),
    expect.stringMatching(/args.to.ibn .*"iban"/),
  ]);
  expect(await warningsOf("args.amuont < 5", "allow", [{ name: "open", input_schema: {} }])).toEqual([]);
});

test("a mistake in a limit, in seen or in source is refused", async () => {
  const rules = [
    { then: "allow", limit: { sum: "arg.amount", per: "actor.name", seconds: 1, max: 1 } },
    { then: "deny", when: "seen('nope') == null" },
    { then: "deny", when: "source(args.to) == 'tool'" },
    { then: "deny", when: "source(args.to) in ['user', 'tool:read'] && seen('read', {'a': 1}).b == 2" },
  ];
  const problems = await policyProblems({ rules }, (name) => (name === "read" ? undefined : "no such tool"));
  expect(problems.map(({ path }) => path.slice(1).join("."))).toEqual([
    "0.limit.sum",
    "0.limit.per",
    "1.when",
    "2.when",
  ]);
  await expect(compileExpression("seen('read')")).rejects.toThrow('unknown function "seen"');
});
