import type { Change } from "../domain/change.js";
import { OnceoverError } from "../domain/errors.js";
import type { Call } from "./operation.js";

// Each round has a winner, so this is how many requests may race for one row.
const MOST_ROUNDS = 200;

/**
 * Reads, plans and commits a request's change, and gives `resultId`. After a conflict it plans again, so the
 * loser of a race gets the error that the new state calls for. A request whose idempotency key has landed
 * changes nothing, and gets the first one's id.
 */
export async function commitOnce(
  call: Call,
  resultId: string,
  plan: () => Promise<Omit<Change, "workspace_id">>,
): Promise<string> {
  const { workspace_id } = call.caller;
  const request = call.request && { ...call.request, result_id: resultId };
  for (let round = 0; round < MOST_ROUNDS; round++) {
    const earlier = await earlierResult(call);
    if (earlier !== undefined) return earlier;
    let change: Change;
    try {
      change = { ...(await plan()), workspace_id, request };
    } catch (error) {
      // The state that refuses this request may be the work of its own twin.
      const twin = await earlierResult(call);
      if (twin !== undefined) return twin;
      throw error;
    }
    if ((await call.commit(change)) === null) return resultId;
  }
  throw new OnceoverError("conflict", "Other requests kept changing the same thing. Nothing was changed; try again.");
}

async function earlierResult({ reader, request }: Call): Promise<string | undefined> {
  const earlier = request && (await reader.request(request.key));
  if (earlier && earlier.fingerprint !== request.fingerprint) {
    throw new OnceoverError(
      "idempotency_conflict",
      "This Idempotency-Key was used for another request. Use a new key.",
    );
  }
  return earlier?.result_id;
}
