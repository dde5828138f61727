import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../lib/errors.js";
import { type JsonObject, stringifyJson } from "../../lib/json.js";
import { AFTER_EVENTS, afterCall, settleEarlierCalls } from "../hooks/after.js";
import { beforeCall, deny } from "../hooks/before.js";
import { CODING_AGENTS, type CodingAgent, type CodingAgentName, type Verdict } from "../hooks/coding-agents.js";
import { asEvent, asToolEvent, readInput } from "../hooks/event.js";
import { DEFAULT_WAIT_SECONDS, openHook, SPARE_SECONDS } from "../hooks/hook.js";
import { EXIT, note, stopSignal } from "../output.js";
import type { Place } from "../reach/address.js";

interface Options extends Place {
  wait?: number;
}

/** To a coding agent, this exit code blocks the call. Any other failure lets it go ahead. */
const BLOCK = 2;

export async function hook(name: CodingAgentName, options: Options): Promise<number> {
  let input: JsonObject;
  try {
    input = await readInput();
    // Whatever this is, it may have been a write.
    if (typeof input.hook_event_name !== "string") asEvent(input);
  } catch (error) {
    answer(deny(messageOf(error)));
    note(messageOf(error));
    return BLOCK;
  }
  const agent = CODING_AGENTS[name];
  if (input.hook_event_name !== "PreToolUse") return record(agent, input, options);
  const failed = (error: unknown) =>
    deny(`The call was not made, since Onceover could not check it. ${messageOf(error)}`);
  answer(await Promise.race([judge(agent, input, options), cutShort(options)]).catch(failed));
  return EXIT.done;
}

async function judge(agent: CodingAgent, input: JsonObject, options: Options): Promise<Verdict> {
  const [event, hook] = [asToolEvent(input), openHook(agent, options)];
  // First, so that a retry is judged knowing that the last try was refused.
  await settleEarlierCalls(hook, event).catch((error) => note(messageOf(error)));
  return beforeCall(hook, event, options.wait ?? DEFAULT_WAIT_SECONDS);
}

/** A hook that dies, or that the agent gives up on, blocks nothing. So each of those ends in a denial first. */
async function cutShort({ wait = DEFAULT_WAIT_SECONDS }: Options): Promise<never> {
  throw await Promise.race([
    sleep((wait + SPARE_SECONDS * 0.75) * 1000, new Error("It took too long.")),
    once(stopSignal(), "abort").then(() => new Error("The hook was stopped.")),
    once(process, "uncaughtException").then(([error]) => error),
  ]);
}

async function record(agent: CodingAgent, input: JsonObject, options: Options): Promise<number> {
  try {
    const [event, hook] = [asEvent(input), openHook(agent, options)];
    if (AFTER_EVENTS.includes(event.hook_event_name)) await afterCall(hook, asToolEvent(input));
    else hook.ledger.prune();
    await settleEarlierCalls(hook, event);
  } catch (error) {
    // The call is over, so there is nothing to block.
    note(`Onceover's record is not up to date. ${messageOf(error)}`);
  }
  answer({});
  return EXIT.done;
}

function answer(verdict: Verdict): void {
  const isSilent = Object.keys(verdict).length === 0;
  const output = isSilent ? {} : { hookSpecificOutput: { hookEventName: "PreToolUse", ...verdict } };
  process.stdout.write(`${stringifyJson(output)}\n`);
}
