// Plays recorded conversations in this process, with a stand-in approver that knows the right writes.
import { createOnceover, ToolError } from "../../dist/bundle/index.js";
import { CLOCK } from "./airline-policy.mjs";
import {
  agentOf,
  agentsOf,
  isRefusal,
  isRight,
  isSameCall,
  isWrite,
  linesOf,
  namesOf,
  replyAt,
} from "./airline-recording.mjs";

/** The timetable: where each flight number flies, as the booking system's own replies have it. */
function routesOf(conversations) {
  const routes = new Map();
  for (const { result } of conversations.flatMap(({ calls }) => calls).filter(({ result }) => /^[[{]/.test(result))) {
    JSON.parse(result, (_, value) => {
      const { flight_number, origin, destination } = value ?? {};
      if (flight_number && origin && destination) routes.set(flight_number, { origin, destination });
      return value;
    });
  }
  return routes;
}

/** With `checks`, each write has a `check`, which is the booking system's dry run. */
export async function openDesk(conversations, { data, rules = [], checks = false }) {
  const names = namesOf(conversations);
  /** Conversations are played one at a time. Each call's id is its place among its conversation's calls. */
  let playing;
  const recorded = ({ tool_call_id }) => playing.calls[Number(tool_call_id)];

  function script(given) {
    const at = given.filter(({ role }) => role !== "system").length;
    const before = playing.messages.slice(0, at).flatMap(({ tool_calls }) => tool_calls ?? []).length;
    const { text, tool_calls } = replyAt(playing.messages, at);
    playing.latest = playing.calls.slice(before, before + (tool_calls?.length ?? 0));
    return { text, tool_calls: tool_calls?.map((call, place) => ({ ...call, id: `${before + place}` })) };
  }
  function answer(name, args) {
    const call = playing.latest.find((one) => isSameCall(one, { name, args }));
    if (isRefusal(call.result)) throw new ToolError(call.result);
    return call;
  }
  const routes = routesOf(conversations);
  function context({ flights }) {
    const legs = flights?.map?.((flight) => routes.get(flight?.flight_number)) ?? [];
    return { ...CLOCK, legs: legs.includes(undefined) ? [] : legs };
  }
  const toolOf = (name) => ({
    name,
    side_effect: isWrite({ name }) ? "write" : "read",
    ...(isWrite({ name }) && { context }),
    ...(isWrite({ name }) && checks && { check: (args) => void answer(name, args) }),
    execute(args) {
      const call = answer(name, args);
      playing.made.add(call);
      return call.result;
    },
  });
  const onceover = await createOnceover({
    data,
    providers: { recorded: { type: "scripted", script } },
    tools: names.map(toolOf),
    agents: agentsOf(conversations),
    // A file need not use every tool, and a rule about one that is absent is refused.
    policy: { rules: rules.filter(({ tool }) => names.some((name) => name.startsWith(tool.replace("*", "")))) },
  });

  /** Gives each write with its `kind`, whether it `wasAsked` about and `wasMade`, and the rule that it was `deniedBy`. */
  async function play(number) {
    const conversation = conversations[number];
    playing = { ...conversation, made: new Set() };
    const kindOf = (call) => (isRefusal(call.result) ? "refused" : isRight(call, conversation) ? "right" : "wrong");
    const writes = [];
    let run;
    for (const input of linesOf(conversation)) {
      const agent = agentOf(conversations, number);
      run = await onceover.runs.create({ agent, input, thread_id: run?.thread_id, wait: 60 });
      while (run.waiting_on[0]?.kind === "approval") {
        const approval = await onceover.approvals.get(run.waiting_on[0].id);
        const decision = isRight(recorded(approval), conversation) ? "approve" : "reject";
        await onceover.approvals.decide(approval.id, { decision });
        run = await onceover.runs.get(run.id, { wait: 60 });
      }
      if (run.status !== "done")
        throw new Error(`In conversation ${number}, a turn is ${run.status}: ${run.error?.message}`);
      for (const action of (await onceover.runs.actions(run.id, { limit: 1000 })).actions) {
        const call = recorded(action);
        if (!isWrite(call)) continue;
        const denial = action.status === "denied" ? action.error.message : "";
        if (denial.includes("could not be evaluated")) throw new Error(`In conversation ${number}: ${denial}`);
        const deniedBy = /^Denied by (\S+):/.exec(denial)?.[1];
        writes.push({
          kind: kindOf(call),
          wasAsked: action.approval_id !== null,
          wasMade: playing.made.has(call),
          deniedBy,
        });
      }
    }
    const due = conversation.calls.filter(isWrite).length;
    if (writes.length !== due) throw new Error(`Conversation ${number} had ${writes.length} writes, not ${due}.`);
    return writes;
  }

  return { onceover, play };
}

export const countOf = (writes, test) => writes.filter(test).length;
export const isAsked = ({ wasAsked }) => wasAsked;
export const isWrongUnasked = ({ kind, wasAsked, wasMade }) => kind === "wrong" && wasMade && !wasAsked;
