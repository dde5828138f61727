import { join } from "node:path";
import { figure, table } from "../report.mjs";
import { countOf, isAsked, isWrongUnasked, openDesk } from "./airline-desk.mjs";
import { RULES } from "./airline-policy.mjs";
import { NOT_MEASURED, readConversations } from "./airline-recording.mjs";

const TITLE = "### Questions at the airline's desk";
const SIDES = {
  "The default": {},
  "`check`": { checks: true },
  "`check` and the rules": { checks: true, rules: RULES },
};

const isBlocked = ({ kind, wasMade }) => kind === "right" && !wasMade;

export async function questions({ folder, airlineFile }) {
  if (!airlineFile) return { text: `${TITLE}\n\n${NOT_MEASURED}`, isSkipped: true };
  const conversations = readConversations(airlineFile);
  const played = [];
  for (const side of Object.values(SIDES)) {
    const desk = await openDesk(conversations, { data: join(folder, `${played.length}`), ...side });
    const writes = [];
    try {
      for (const number of conversations.keys()) writes.push(...(await desk.play(number)));
    } finally {
      await desk.onceover.close();
    }
    played.push(writes);
  }
  const [plain, , ruled] = played;
  const sides = Object.keys(SIDES).map((name, at) => {
    const [asked, wrong, blocked] = [isAsked, isWrongUnasked, isBlocked].map((test) => countOf(played[at], test));
    const fewer = 100 * (1 - asked / (countOf(plain, isAsked) || 1));
    return [name, figure(asked), `${figure(fewer, 1)}%`, figure(wrong), figure(blocked)];
  });
  const denials = RULES.flatMap(({ id }) => {
    const denied = ruled.filter(({ deniedBy }) => deniedBy === id);
    const counts = ["wrong", "refused", "right"].map((one) => figure(countOf(denied, ({ kind }) => kind === one)));
    return denied.length > 0 ? [[`\`${id}\``, ...counts]] : [];
  });
  const [right, wrong, refused] = ["right", "wrong", "refused"].map((one) =>
    countOf(plain, ({ kind }) => kind === one),
  );
  return [
    TITLE,
    `${conversations.length} conversations, with ${right} right writes, ${wrong} wrong ones, and ${refused} that the booking system refuses.`,
    table(["Policy", "Questions", "Fewer by", "Wrong writes made unasked", "Right writes blocked"], sides),
    table(["Rule", "Wrong writes denied", "Refused ones", "Right ones"], denials),
  ].join("\n\n");
}
