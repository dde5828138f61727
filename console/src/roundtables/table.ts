import type { api, Reply } from "../app/api.ts";

export type Roundtable = Reply<typeof api.roundtables.get>;

export const MODES = { structured: "Every seat speaks in each round", moderated: "The manager picks who speaks" };

export const WRITE_POLICIES = {
  read_only: "Deny every one",
  confirm_all_writes: "Ask about every one",
  confirm_risky: "Ask about the risky ones",
  allow_all: "Add no limit",
};

/** A name is optional, and a stored table's id tells a person nothing. */
export function titleOf({ id, name, source, seat_agent_ids }: Roundtable): string {
  return name ?? (source === "config" ? id : seat_agent_ids.join(", "));
}
