import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { play } from "../../bench/parts/airline.mjs";
import { isWrongUnasked, openDesk } from "../../bench/parts/airline-desk.mjs";
import { readConversations } from "../../bench/parts/airline-recording.mjs";
import { tempFolder } from "../support/temp.js";

const BENCH = new URL("../../bench/", import.meta.url);

const user = (content: string) => ({ role: "user", content });
const says = (content: string) => ({ role: "assistant", content });
const calls = (name: string, args: object, content: string) => [
  { role: "assistant", content: null, tool_calls: [{ id: "a", function: { name, arguments: JSON.stringify(args) } }] },
  { role: "tool", tool_call_id: "a", content },
];
const conversation = (actions: object[], ...messages: object[]) => ({
  info: { task: { actions } },
  traj: [{ role: "system", content: "Help the traveller." }, ...messages],
});

const flight = { flight_number: "ZZ1", date: "2030-01-02" };
const CONVERSATIONS = [
  conversation(
    [{ name: "book_trip", kwargs: { flights: [flight] } }],
    user("Hello."),
    says("Where to?"),
    user("Oslo, tomorrow."),
    ...calls("search_flights", { to: "OSL" }, "ZZ1"),
    ...calls("book_trip", { flights: [{ ...flight, price: 90 }] }, "Error: try again"),
    ...calls("book_trip", { flights: [{ ...flight, price: 90 }] }, "Booked as T1."),
    says("You are booked."),
    user("Goodbye."),
  ),
  conversation([], user("Hello."), ...calls("cancel_trip", { trip: "T2" }, "Cancelled.")),
];

function setUp(conversations: unknown = CONVERSATIONS) {
  const folder = tempFolder();
  const file = join(folder, "conversations.json");
  writeFileSync(file, JSON.stringify(conversations));
  return { folder, file };
}

async function bench(folder: string, ...flags: string[]) {
  const args = [fileURLToPath(new URL("run.mjs", BENCH)), "--only", "airline", "--quick", "--data", folder, ...flags];
  return (await promisify(execFile)(process.execPath, args)).stdout.replace(/ +/g, " ");
}

test("the airline benchmark plays a file through the server, and counts at the booking system", async () => {
  const { folder, file } = setUp();
  const printed = await bench(folder, "--airline", file);
  expect(printed).toContain("| Turns | Calls | Questions | Writes refused | Writes taken | Of those, right | Wrong |");
  expect(printed).toContain("| 2 | 3 | 4 | 3 | 1 | 2 | 1 | 1 |");
});

test("without a file, it says how to get one", async () => {
  expect(await bench(tempFolder())).toMatch(/Not measured\. Download .*tau-bench.*--airline/);
});

test("a file in another format is refused by name", async () => {
  const { folder, file } = setUp([{ messages: [] }]);
  await expect(play(file, folder)).rejects.toThrow(`Cannot play ${file}`);
});

const withCancel = (execute: string) =>
  `tools: config.tools.map((tool) => tool.name === "cancel_trip" ? { ...tool, execute: ${execute} } : tool)`;

test.each([
  ["twice", withCancel("(...all) => tool.execute(...all).then(() => tool.execute(...all))"), "came 2 times, not 1"],
  ["never", withCancel('() => "Cancelled."'), "came 0 times, not 1"],
  ["unasked", 'policy: { rules: [{ tool: "cancel_trip", then: "allow" }] }', "came with no approval"],
])("it fails if a write is made %s", async (_, fault, problem) => {
  const { folder, file } = setUp();
  const config = join(folder, "faulty.config.mjs");
  const sound = JSON.stringify(new URL("parts/airline.config.mjs", BENCH));
  writeFileSync(config, `import config from ${sound};\nexport default { ...config, ${fault} };`);
  await expect(play(file, join(folder, "data"), config)).rejects.toThrow(`In conversation 1, cancel_trip ${problem}`);
});

test("the stand-in approver counts questions, a check's refusals, and what a loose rule lets through", async () => {
  const { folder, file } = setUp();
  const rules = [{ tool: "cancel_trip", then: "allow" }];
  const desk = await openDesk(readConversations(file), { data: join(folder, "data"), checks: true, rules });
  const writes = [...(await desk.play(0)), ...(await desk.play(1))];
  await desk.onceover.close();
  expect(writes.map(({ kind, wasAsked, wasMade }) => [kind, wasAsked, wasMade])).toEqual([
    ["refused", false, false],
    ["right", true, true],
    ["wrong", false, true],
  ]);
  expect(writes.map(isWrongUnasked)).toEqual([false, false, true]);
});
