import { once } from "node:events";
import { statSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { createClient } from "../../dist/bundle/client.js";
import { describeMachine } from "../machine.mjs";
import { figure, median, medianAndRange, table } from "../report.mjs";
import { serveOnceover } from "../servers/start.mjs";
import {
  agentOf,
  isRefusal,
  isRight,
  isSameCall,
  isWrite,
  linesOf,
  NOT_MEASURED,
  readConversations,
  textBytesOf,
} from "./airline-recording.mjs";

const TITLE = "### Recorded airline conversations";
const CONFIG = fileURLToPath(new URL("airline.config.mjs", import.meta.url));

export async function airline({ folder, quick, airlineFile }) {
  if (!airlineFile) return { text: `${TITLE}\n\n${NOT_MEASURED}`, isSkipped: true };
  const machine = describeMachine(folder);
  const rounds = [];
  while (rounds.length < (quick ? 1 : 5)) rounds.push(await play(airlineFile, join(folder, `${rounds.length}`)));
  const [{ counts }] = rounds;
  const seconds = rounds.map((round) => round.seconds);
  const bytes = median(rounds.map((round) => round.bytes));
  const textBytes = textBytesOf(readConversations(airlineFile));
  return [
    TITLE,
    table(Object.keys(counts), [Object.values(counts).map((count) => figure(count))]),
    `Each write that the booking system took was made once, after its approval. The cost, one conversation at a time: the median of ${rounds.length} rounds (lowest–highest).`,
    table(
      ["Seconds in all", "Milliseconds a turn", "Bytes stored", "Bytes a turn", "Bytes of text", "Stored ÷ text"],
      [
        [
          medianAndRange(seconds, 2),
          figure((1000 * median(seconds)) / counts.Turns, 1),
          figure(bytes),
          figure(bytes / counts.Turns),
          figure(textBytes),
          `${figure(bytes / textBytes, 2)}×`,
        ],
      ],
    ),
    machine,
  ].join("\n\n");
}

/** Plays every conversation of a file through a new server, and throws unless the books are as recorded. */
export async function play(file, data, config = CONFIG) {
  const conversations = readConversations(file);
  const booking = new BookingSystem(conversations);
  const env = { AIRLINE_FILE: file, BOOKING_URL: await booking.listen() };
  let server;
  try {
    await (await serveOnceover(config, data, env)).stop();
    const emptyBytes = storedBytes(data);
    server = await serveOnceover(config, data, env);
    const api = createClient({ url: server.url, api_key: server.key });
    const start = performance.now();
    let turns = 0;
    for (const [number, conversation] of conversations.entries()) {
      turns += await converse(api, booking, agentOf(conversations, number), number, conversation);
    }
    const seconds = (performance.now() - start) / 1000;
    // Only a server that has stopped can send nothing more.
    await server.stop();
    booking.check();
    const counts = { Conversations: conversations.length, Turns: turns, ...booking.counts() };
    return { counts, seconds, bytes: storedBytes(data) - emptyBytes };
  } finally {
    await server?.stop();
    booking.close();
  }
}

/** Says the customer's lines on one thread, and approves all that is asked. Gives the number of turns. */
async function converse(api, booking, agent, number, conversation) {
  const customer = api.as({ id: `${number}` });
  const lines = linesOf(conversation);
  let run;
  for (const input of lines) {
    run = await customer.runs.create({ agent, input, thread_id: run?.thread_id, wait: 60 });
    while (run.waiting_on[0]?.kind === "approval") {
      const { id, tool, args } = await api.approvals.get(run.waiting_on[0].id);
      booking.approvals.push({ customer: `${number}`, name: tool, args });
      await api.approvals.decide(id, { decision: "approve" });
      run = await customer.runs.get(run.id, { wait: 60 });
    }
    if (run.status !== "done") {
      const cause = run.error?.message ?? JSON.stringify(run.waiting_on);
      throw new Error(`In conversation ${number}, a turn is ${run.status}: ${cause}`);
    }
  }
  return lines.length;
}

/** A server that stops moves its log into this file. */
const storedBytes = (data) => statSync(join(data, "onceover.db")).size;

/** Answers as recorded, and keeps its own books. It takes no idempotency key, so a write that comes twice counts twice. */
class BookingSystem {
  approvals = [];
  #requests = [];
  #conversations;
  #server = createServer(async (request, reply) => reply.end(this.#answer(await json(request))));

  constructor(conversations) {
    this.#conversations = conversations;
  }

  async listen() {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    return `http://127.0.0.1:${this.#server.address().port}`;
  }

  close() {
    this.#server.close();
  }

  #answer(call) {
    const isSame = (other) => other.customer === call.customer && isSameCall(other, call);
    const earlier = this.#requests.filter(isSame).length;
    const recorded = this.#conversations[call.customer].calls.filter((other) => isSameCall(other, call));
    const { result } = recorded[earlier] ?? recorded.at(-1) ?? { result: "Error: this call was never recorded" };
    this.#requests.push({ ...call, result, isApproved: this.approvals.filter(isSame).length > earlier });
    return result;
  }

  check() {
    const writes = this.#requests.filter(isWrite);
    for (const [number, { calls }] of this.#conversations.entries()) {
      const received = writes.filter(({ customer }) => customer === `${number}`);
      for (const write of [...calls.filter(isWrite), ...received]) {
        const [due, made] = [calls, received].map((list) => list.filter((other) => isSameCall(other, write)).length);
        if (made !== due) throw new Error(`In conversation ${number}, ${write.name} came ${made} times, not ${due}.`);
      }
    }
    const unasked = writes.find(({ isApproved }) => !isApproved);
    if (unasked) throw new Error(`In conversation ${unasked.customer}, ${unasked.name} came with no approval.`);
  }

  counts() {
    const writes = this.#requests.filter(isWrite);
    const taken = writes.filter(({ result }) => !isRefusal(result));
    const right = taken.filter((write) => isRight(write, this.#conversations[write.customer]));
    return {
      Calls: this.#requests.length,
      Questions: this.approvals.length,
      "Writes refused": writes.length - taken.length,
      "Writes taken": taken.length,
      "Of those, right": right.length,
      Wrong: taken.length - right.length,
    };
  }
}
