import { type HoldScope, isOfAll, wordHold } from "../../core/model/placed-hold.js";
import { OnceoverError } from "../../lib/errors.js";
import { visibleLine } from "../../lib/text.js";
import { doneWith, print } from "../output.js";
import type { Place } from "../reach/address.js";
import { withConnection } from "../reach/connect.js";

interface Options extends Place {
  place?: boolean;
  lift?: boolean;
  agent?: string;
  tool?: string;
  app?: string;
  reason?: string;
  kind?: "placed" | "restore";
}

/** A flag that was ignored could leave someone believing that writes are held. */
function checkFlags({ place, lift, agent, tool, app, reason, kind }: Options): void {
  const problem =
    (place && lift && "Give --place or --lift, and not both.") ||
    (!place && !lift && (agent ?? tool ?? app) !== undefined && "Nothing was changed. Add --place or --lift.") ||
    (!place && reason !== undefined && "--reason goes with --place.") ||
    (!lift && kind !== undefined && "--kind goes with --lift.");
  if (problem) throw new OnceoverError("invalid_request", problem);
}

function flagOf({ agent, tool, app }: HoldScope): string {
  const [flag, name] = Object.entries({ agent, tool, app }).find(([, given]) => given !== null) ?? [];
  if (!name) return "";
  return ` --${flag} ${/^[\w.-]+$/.test(name) ? name : `'${name.replaceAll("'", "'\\''")}'`}`;
}

export function hold(options: Options): Promise<number> {
  checkFlags(options);
  const { place, lift, agent, tool, app, reason, kind } = options;
  return withConnection(options, place || lift ? "change" : "read", async ({ api, hint }) => {
    const scope = { agent, tool, app };
    const state = await (place
      ? api.hold.place({ ...scope, reason })
      : lift
        ? api.hold.lift({ ...scope, kind })
        : api.hold.get());
    const isRestored = state.restored_at !== null && state.lifted_at === null;
    const hasBoth = isRestored && state.placed.some(isOfAll);
    const ending = (flags: string) => `To end that: ${hint(`hold --lift${flags}`)}`;
    if (isRestored)
      print(
        `${state.reason} Every write asks, since ${state.restored_at}. ${ending(hasBoth ? " --kind restore" : "")}`,
      );
    for (const one of state.placed) {
      const flags = flagOf(one) || (hasBoth ? " --kind placed" : "");
      print(visibleLine(`${wordHold(one)} Each asks a person, since ${one.placed_at}. ${ending(flags)}`));
    }
    if (!isRestored && state.placed.length === 0)
      print(`Writes are not held.${state.restored_at ? " Those of runs from before the hold still ask." : ""}`);
    return doneWith(state);
  });
}
