import type { Caller } from "../../domain/caller.js";
import { isJsonObject, type Json } from "../../domain/json.js";
import type { Limits } from "../../domain/limits.js";
import type { Route } from "../route.js";
import { type OperationName, ROUTES } from "../routes.js";
import { NEVER_REFUSED, overLimit } from "./rate-limits.js";
import { Tally } from "./tally.js";

const HELD_UNASKED = new Set<OperationName>(["projects.run", "agents.debug"]);
const RETRY_SECONDS = 5;

function mayBeHeld(name: OperationName, input: Json): boolean {
  const isAsked = isJsonObject(input) && Boolean(input.wait || input.stream);
  return isAsked || (ROUTES[name] as Route).streams === true || HELD_UNASKED.has(name);
}

/** Counts each workspace's streams and held replies on this node. */
export class OpenStreams {
  private readonly open = new Tally();

  constructor(private readonly limits: Limits) {}

  checkRoom(caller: Caller): void {
    if (!this.isFull(caller)) return;
    const cause = `This workspace already has ${this.limits.open_streams} streams and waits open`;
    throw overLimit("open_streams", cause, RETRY_SECONDS);
  }

  /** Counts one until the signal fires. */
  count({ workspace_id }: Caller, ended: AbortSignal): void {
    if (ended.aborted) return;
    this.open.add(workspace_id, 1);
    ended.addEventListener("abort", () => this.open.add(workspace_id, -1), { once: true });
  }

  /** Both, for an operation that may be held. A decision that finds no room is made, and answered without its wait. */
  admit(caller: Caller, name: OperationName, input: Json, hangUp: AbortController): void {
    if (!mayBeHeld(name, input)) return;
    if (!NEVER_REFUSED.has(name)) this.checkRoom(caller);
    else if (this.isFull(caller)) hangUp.abort();
    this.count(caller, hangUp.signal);
  }

  private isFull({ workspace_id }: Caller): boolean {
    return this.open.of(workspace_id) >= this.limits.open_streams;
  }
}
