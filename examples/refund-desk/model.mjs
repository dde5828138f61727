// A real model if a key is set, and otherwise a script that stands in for one.
const MODELS_BY_KEY = {
  OPENAI_API_KEY: "openai:gpt-5",
  ANTHROPIC_API_KEY: "anthropic:claude-sonnet-4-5",
  GOOGLE_GENERATIVE_AI_API_KEY: "google:gemini-2.5-flash",
  GEMINI_API_KEY: "google:gemini-2.5-flash",
};

const keyName = Object.keys(MODELS_BY_KEY).find((name) => process.env[name]?.trim());

export const isScripted = keyName === undefined;
export const model = isScripted ? "demo:scripted" : MODELS_BY_KEY[keyName];

const say = (text, ...tool_calls) => ({ text: `(Scripted model) ${text}`, tool_calls });

/** Understands an order's number, the word "refund" and an amount such as $40. */
export function script(messages) {
  const request = messages.findLast(({ role }) => role === "user").content;
  const order_id = /(?<![$\d.,])\d{4,}/.exec(request)?.[0];
  const last = messages.at(-1);

  if (!order_id) return say('I only follow requests such as "Refund $40 of order 1042".');
  if (last.role === "user") return say("I will look that order up.", { name: "get_order", args: { order_id } });
  if (last.is_error) return say(`That did not go through. ${last.content}`);
  if (last.name === "refund") return say(`The refund desk replied: ${last.content}`);

  const { item, paid, refunded } = JSON.parse(last.content);
  const summary = `Order ${order_id} (${item}): $${paid} paid, $${refunded} refunded.`;
  if (!/refund/i.test(request) || refunded === paid) return say(summary);
  const [, withSign, inWords] = /\$([\d,]*\.?\d+)|([\d,]*\.?\d+) dollars/i.exec(request) ?? [];
  const asked = withSign ?? inWords ?? /refund ([\d,]*\.?\d+) (?:of|on|from|for)\b/i.exec(request)?.[1];
  const amount = Number(asked?.replaceAll(",", "") ?? (paid - refunded).toFixed(2));
  return say(`${summary} I will refund $${amount}.`, { name: "refund", args: { order_id, amount } });
}
