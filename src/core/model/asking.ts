// How a call in flight puts a question to people.

import type { Json, JsonObject } from "../../lib/json.js";
import type { ToolContext } from "./tool.js";

/** What a tool's receiver wants to know of a person before it goes on with a call. */
export interface ToolQuestion {
  /** Who asks, as the subject of a sentence. */
  asker: string;
  text: string;
  answer_schema: JsonObject;
  /** A page for the person to open. */
  url?: string;
  /** What else the person should know, in our own words. */
  note?: string | undefined;
  /** It may be for another call that is open at the same receiver. */
  is_guess: boolean;
}

export type ToolAnswer = { status: "answered"; value: Json } | { status: "rejected" | "unanswered" };

/** Lets a call in flight put questions to people. Its timeout stands still while one waits. */
export interface Asker {
  /** The signal withdraws the question. Rejects if its schema is malformed. */
  ask(question: ToolQuestion, signal: AbortSignal): Promise<ToolAnswer>;
  /** Returns how to let the time run again. */
  pauseTimeout(): () => void;
}

/** Only a tool that `asks` gets an asker. */
export type AskingContext = ToolContext & { asker?: Asker };
