// Reads conversations in the format of tau-bench's recorded trajectories.
import { readFileSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";

export const NOT_MEASURED =
  "Not measured. Download `historical_trajectories/gpt-4o-airline.json` from https://github.com/sierra-research/tau-bench, and give its path with `--airline`.";

export const isWrite = ({ name }) => /^(book|cancel|update|send)_/.test(name);
export const isRefusal = (result) => result.startsWith("Error");
export const isSameCall = (one, other) => one.name === other.name && isDeepStrictEqual(one.args, other.args);

/** Each has its `instructions`, its other `messages`, its `calls` with their results, and the task's `rightCalls`. */
export function readConversations(path) {
  try {
    const conversations = JSON.parse(readFileSync(path, "utf8")).map(conversationOf);
    if (conversations.length === 0) throw new Error("it has no conversations");
    return conversations;
  } catch (error) {
    throw new Error(`Cannot play ${path}: ${error.message}. Expected a JSON list of { traj, info.task.actions }.`);
  }
}

function conversationOf({ traj: [system, ...messages], info, task_id }) {
  if (system.role !== "system") throw new Error("a conversation does not begin with a system message");
  // A call's id may come again later in a conversation, so its result is found by its place.
  const calls = messages.flatMap(({ tool_calls }, at) =>
    (tool_calls ?? []).map(({ function: { name, arguments: text } }, place) => {
      const answer = messages[at + 1 + place];
      if (answer?.role !== "tool") throw new Error(`a call of ${name} has no result`);
      return { name, args: JSON.parse(text), result: answer.content };
    }),
  );
  const rightCalls = info.task.actions.map(({ name, kwargs }) => ({ name, args: kwargs }));
  return { task: task_id, instructions: system.content, messages, calls, rightCalls };
}

/** Conversations with the same instructions are with one agent. */
export const agentOf = (conversations, number) =>
  `desk-${conversations.findIndex(({ instructions }) => instructions === conversations[number].instructions)}`;

export const namesOf = (conversations) => [
  ...new Set(conversations.flatMap(({ calls }) => calls.map(({ name }) => name))),
];

/** The config's `agents`. Their model is of the provider "recorded". */
export function agentsOf(conversations) {
  const tools = namesOf(conversations);
  return Object.fromEntries(
    conversations.map(({ instructions }, number) => [
      agentOf(conversations, number),
      { model: "recorded:model", instructions, tools },
    ]),
  );
}

/** What the customer says. The last message may be a goodbye that the model never saw. */
export const linesOf = ({ messages }) =>
  messages.slice(0, -1).flatMap(({ role, content }) => (role === "user" ? [content] : []));

/** A recorded message of the model's, as a script's reply. */
export function replyAt(messages, at) {
  const { content, tool_calls } = messages[at] ?? { content: "The recording ends here." };
  return {
    text: content,
    tool_calls: tool_calls?.map(({ id, function: call }) => ({ id, name: call.name, args: call.arguments })),
  };
}

/** The bytes of all that was said: each message, call's arguments and result. The instructions are left out. */
export function textBytesOf(conversations) {
  const textsOf = ({ content, tool_calls }) => [content, ...(tool_calls ?? []).map((call) => call.function.arguments)];
  return Buffer.byteLength(conversations.flatMap(({ messages }) => messages.flatMap(textsOf)).join(""));
}

/** A model may add a flight's price or route, which the booking system ignores. */
function withBareFlights({ name, args }) {
  const flights = args.flights?.map?.(({ flight_number, date }) => ({ flight_number, date }));
  return { name, args: { ...args, flights } };
}

export const isRight = (call, { rightCalls }) =>
  rightCalls.some((right) => isSameCall(withBareFlights(right), withBareFlights(call)));
