// A session is a series of lone calls that an outside agent makes. Each call is a run, and the runs share a thread. To
// grants and to the check for repeats, the whole session is one run.

import { digest } from "../../lib/digest.js";
import type { ActionRecord } from "./action.js";
import type { RunRecord } from "./run.js";

/** The id of the session's thread, if the run is a call of a session. */
export function sessionOf({ door, thread_id }: RunRecord): string | undefined {
  return (door?.session !== undefined && thread_id) || undefined;
}

/** An entity that lists the actions with which a session has sent one exact write. Its parent is the thread. */
export const SESSION_WRITE = "session_write";
export type SessionWrite = { action_ids: string[] };

export function sessionWriteId(session: string, { tool, args }: ActionRecord): string {
  return digest([session, tool, args]).slice(0, 32);
}

/** A session has no end, so a grant for one lasts this long unless its givers say otherwise. */
export const SESSION_GRANT_SECONDS = 86_400;
