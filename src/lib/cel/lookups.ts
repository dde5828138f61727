// Functions whose answers come from outside an expression. Evaluation is synchronous, and may be on another thread. So
// a call that has no answer yet notes its question and fails, and the caller evaluates again once it has the answers.

import { CelScalar, type CelValue, celFunc, mapType } from "@bufbuild/cel";
import { canonicalJson, type Json, type JsonObject } from "../json.js";
import { toCel, toResult } from "./values.js";

/** A call of such a function, by the key under which its answer is wanted. */
export type Questions = Record<string, { name: string; args: Json[] }>;

const { DYN, STRING } = CelScalar;

let current: { answers: JsonObject; questions: Questions } = { answers: {}, questions: {} };

/** Does an evaluation with these answers at hand, and gives the questions that they left open. */
export function answering<Result>(answers: JsonObject, evaluate: () => Result): [Result, Questions] {
  const questions: Questions = {};
  current = { answers, questions };
  try {
    return [evaluate(), questions];
  } finally {
    current = { answers: {}, questions: {} };
  }
}

const asking =
  (name: string) =>
  (...values: CelValue[]) => {
    const args = values.map(toResult);
    const key = canonicalJson([name, args]);
    const answer = current.answers[key];
    if (answer !== undefined) return toCel(answer);
    current.questions[key] = { name, args };
    throw new Error(`${name}() has no answer`);
  };

export const LOOKUPS = [
  celFunc("seen", [STRING], DYN, asking("seen")),
  celFunc("seen", [STRING, mapType(DYN, DYN)], DYN, asking("seen")),
  celFunc("source", [DYN], DYN, asking("source")),
];
