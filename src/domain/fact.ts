import { z } from "zod";
import type { JsonObject } from "./json.js";
import { jsonObjectSchema, publicView, timeSchema } from "./schemas.js";

export const factSchema = z.object({ seq: z.int(), type: z.string(), at: timeSchema, data: jsonObjectSchema });
export type Fact = z.output<typeof factSchema>;
export const publicFact = publicView(factSchema);

/** What a fact says. `internal` is for replay alone, and appears in no reply. */
export interface FactBody {
  type: string;
  data: JsonObject;
  internal?: JsonObject;
}

export interface NewFact extends FactBody {
  run_id: string;
  /** Names the operation that this fact answers. Keys are part of the storage format. */
  key?: string;
  /** Later runs on the thread can look up the latest fact in a slot. Reads do not give it back. */
  slot?: string;
}

export interface FactRecord extends NewFact, Fact {
  workspace_id: string;
  root_run_id: string;
  /** Rises across the run's whole tree. It is the id of the fact's event. */
  position: number;
  /** A signal is a keyed fact from anyone but the run's driver: a decision, a freed target, a child's end. */
  is_signal: boolean;
  /** For a signal, its number. For a driver's own fact, how many signals the driver had seen. */
  signals: number;
}

/** Shown to whoever is listening, and never stored. */
export type LiveEvent = { type: "delta"; text: string } | { type: "reset" };
