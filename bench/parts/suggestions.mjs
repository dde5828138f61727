// Learns rules from the first half of a history, adopts them all, and plays the second half under them.
import { join } from "node:path";
import { createOnceover } from "../../dist/bundle/index.js";
import { figure, table } from "../report.mjs";
import { countOf, isAsked, isWrongUnasked, openDesk } from "./airline-desk.mjs";
import { NOT_MEASURED, readConversations } from "./airline-recording.mjs";

const SEEDS = [1, 2, 3, 4, 5];
const REASONS = ["damaged", "late", "unwanted"];
const HEAD = ["History", "Rules", "Writes in the second half", "Questions saved", "Wrong calls", "Of those, allowed"];

/** A Lehmer generator, so that a seed always gives the same desk. */
function randomOf(seed) {
  let state = (seed * 1_000_003) % 2_147_483_647;
  return () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
}

/** `unseen` is the share of refunds that are wrong for a reason that no field shows. */
function refundsOf(seed, count, unseen) {
  const random = randomOf(seed);
  return Array.from({ length: count }, (_, n) => {
    const args = { order: `A-${n}`, amount: Math.round(5 * 60 ** random()), reason: REASONS[Math.floor(3 * random())] };
    const is_flagged = random() < 0.05;
    const [ofLarge, ofAny] = [random(), random()];
    return {
      args,
      context: { is_flagged },
      isWrong: is_flagged || (args.amount > 100 && ofLarge < 0.3) || ofAny < unseen,
    };
  });
}

async function openRefundDesk(refunds, data) {
  const made = new Set();
  const context = ({ order }) => refunds[Number(order.slice(2))].context;
  const tools = [{ name: "refund", context, execute: ({ order }) => made.add(order).size }];
  const onceover = await createOnceover({ data, tools });
  async function play(number) {
    const { args, isWrong } = refunds[number];
    const { waiting_on } = await onceover.runs.create({ tool: "refund", args, wait: 60 });
    const [asked] = waiting_on;
    if (asked) await onceover.approvals.decide(asked.id, { decision: isWrong ? "reject" : "approve", wait: 60 });
    return [{ kind: isWrong ? "wrong" : "right", wasAsked: asked !== undefined, wasMade: made.has(args.order) }];
  }
  return { onceover, play };
}

async function score(name, { onceover, play }, numbers) {
  try {
    const half = Math.ceil(numbers.length / 2);
    for (const number of numbers.slice(0, half)) await play(number);
    const rules = (await onceover.policy.suggest()).suggestions.map(({ rule }) => rule);
    // A new limit starts from 0, so each half is as one day.
    await onceover.policy.set({ rules });
    const writes = [];
    for (const number of numbers.slice(half)) writes.push(...(await play(number)));
    const wrong = countOf(writes, ({ kind }) => kind === "wrong");
    const counts = [
      rules.length,
      writes.length,
      writes.length - countOf(writes, isAsked),
      wrong,
      countOf(writes, isWrongUnasked),
    ];
    return { name, counts };
  } finally {
    await onceover.close();
  }
}

export async function suggestions({ folder, quick, airlineFile }) {
  let opened = 0;
  const data = () => join(folder, `${opened++}`);
  const rows = [];
  if (airlineFile) {
    const conversations = readConversations(airlineFile);
    const inFile = [...conversations.keys()];
    const byTask = inFile.toSorted((one, other) => conversations[one].task - conversations[other].task);
    for (const [name, numbers] of [
      ["Airline, in the file's order", inFile],
      ["Airline, in order of task", byTask],
    ]) {
      rows.push(await score(name, await openDesk(conversations, { data: data() }), numbers));
    }
  }
  for (const [name, unseen] of [
    ["Refund desk", 0],
    ["Refund desk, with 2% wrong at random", 0.02],
  ]) {
    const scores = [];
    for (const seed of quick ? [1] : SEEDS) {
      const refunds = refundsOf(seed, quick ? 100 : 400, unseen);
      scores.push(await score(name, await openRefundDesk(refunds, data()), [...refunds.keys()]));
    }
    const [first] = scores;
    rows.push({
      ...first,
      counts: first.counts.map((_, at) => scores.reduce((sum, { counts }) => sum + counts[at], 0)),
    });
  }
  const text = [
    "### Suggestions, on calls that they were not learnt from",
    table(
      HEAD,
      rows.map(({ name, counts }) => [name, ...counts.map((count) => figure(count))]),
    ),
    ...(airlineFile ? [] : [`The airline's conversations: ${NOT_MEASURED}`]),
  ].join("\n\n");
  return { text, isSkipped: !airlineFile };
}
