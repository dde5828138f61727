// The server's config: the desk's agent, whose model replies as recorded. Policy and limits are the defaults.
import { ToolError } from "../../dist/bundle/index.js";
import { agentsOf, isRefusal, isWrite, namesOf, readConversations, replyAt } from "./airline-recording.mjs";

const { AIRLINE_FILE, BOOKING_URL } = process.env;
const conversations = readConversations(AIRLINE_FILE);

let begun = 0;

/** Conversations come one at a time, in order. It fails unless it is shown all that the recorded model was. */
function script(given) {
  const shown = given.filter(({ role }) => role !== "system");
  if (shown.length === 1) begun++;
  const { messages } = conversations[begun - 1];
  const at = shown.findIndex(
    ({ role, content }, place) => role !== messages[place]?.role || !content.includes(messages[place].content ?? ""),
  );
  if (at >= 0) throw new Error(`Message ${at + 1} is not as recorded: ${shown[at].content}`);
  return replyAt(messages, shown.length);
}

const toolOf = (name) => ({
  name,
  side_effect: isWrite({ name }) ? "write" : "read",
  async execute(args, { actor, signal }) {
    const body = JSON.stringify({ customer: actor.id, name, args });
    const reply = await fetch(BOOKING_URL, { method: "POST", body, signal });
    const result = await reply.text();
    if (isRefusal(result)) throw new ToolError(result);
    return result;
  },
});

export default {
  providers: { recorded: { type: "scripted", script } },
  tools: namesOf(conversations).map(toolOf),
  agents: agentsOf(conversations),
};
