import type { Start } from "../../domain/change.js";
import type { FactBody, FactRecord } from "../../domain/fact.js";
import type { JsonObject } from "../../domain/json.js";
import type { Limits } from "../../domain/limits.js";
import type { Message, MessageRecord } from "../../domain/message.js";
import { hasEnded } from "../../domain/run.js";
import { EVERYTHING, type WorkspaceReader } from "../../store/store.js";
import { callKey, inputKey } from "./keys.js";
import { failure, resultMessage, tellAction, tellAnswer } from "./results.js";

export function messageFact({ provider_state, ...message }: MessageRecord, about?: JsonObject): FactBody {
  const data = Object.assign(message as JsonObject, about);
  return { type: "message", data, ...(provider_state !== undefined && { internal: { provider_state } }) };
}

export function messageOfFact({ data, internal }: FactBody): MessageRecord {
  const { model: _model, usage: _usage, ...message } = data;
  return { ...message, ...internal } as unknown as MessageRecord;
}

export function agentInput(messages: readonly Message[]): Start["facts"] {
  return messages.map((message, index) => ({ key: inputKey(index), ...messageFact(message) }));
}

/** A thread's messages, from its runs' journals. Every call of an ended run has exactly one result. */
export async function threadHistory(
  reader: WorkspaceReader,
  limits: Limits,
  threadId: string,
  beforeTurn = Number.MAX_SAFE_INTEGER,
): Promise<MessageRecord[]> {
  const facts = await reader.messages(threadId, beforeTurn);
  const history: MessageRecord[] = [];
  for (const [index, fact] of facts.entries()) {
    const message = messageOfFact(fact);
    history.push(message);
    const isUnanswered = message.tool_calls?.length && facts[index + 1]?.run_id !== fact.run_id;
    if (isUnanswered) history.push(...(await resultsOfEndedRun(reader, limits, fact, message)));
  }
  return history;
}

/** A run that ends in mid-turn records no results. They are read from its actions, so a late outcome shows too. */
async function resultsOfEndedRun(
  reader: WorkspaceReader,
  limits: Limits,
  fact: FactRecord,
  { tool_calls = [] }: Message,
): Promise<Message[]> {
  const run = await reader.run(fact.run_id);
  if (!run || !hasEnded(run)) return [];
  const byKey = <Row extends { run_id: string; key: string | null }>(rows: Row[]) =>
    new Map(rows.filter((row) => row.run_id === run.id).map((row) => [row.key, row]));
  const actions = byKey(await reader.actions({ under: run }, EVERYTHING));
  const questions = byKey(await reader.approvals({ under: run }, EVERYTHING));
  return tool_calls.map((call, index) => {
    const key = callKey(fact.key ?? "", index);
    const [action, question] = [actions.get(key), questions.get(key)];
    const told = action
      ? tellAction(action)
      : question
        ? tellAnswer(question)
        : failure("The run ended before this call was made.");
    return resultMessage(call, told, limits.tool_result_characters);
  });
}
