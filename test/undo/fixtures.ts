import { callTool } from "../../src/sdk/testing.js";
import { counting } from "../support/onceover.js";

export const WAIT = { wait: 60 };
export const ALLOW_ALL = { policy: { rules: [{ tool: "*", then: "allow" }] } };

/** `release` undoes `book`, and nothing undoes `mail`. `released` has each release that was sent. */
export function bookings(execute = undefined) {
  const [book] = counting("book", { undo: ({ seat }) => ({ tool: "release", args: { seat } }) });
  const [release, released] = counting("release", { execute });
  return { tools: [book, release, counting("mail")[0]], released };
}

/** A model's turns, with one call in each. */
export const callsOf = (...calls) => [...calls.map(([tool, seat]) => callTool(tool, { seat })), "Done."];
