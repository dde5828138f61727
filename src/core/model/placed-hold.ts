// A hold that an admin has placed, and the words for it. The console imports this file, so it imports nothing.

/** Whose writes a placed hold covers. At most one is set, and with none it covers all. */
export interface HoldScope {
  agent: string | null;
  tool: string | null;
  app: string | null;
}

export interface PlacedHold extends HoldScope {
  id: string;
  reason: string | null;
  placed_by: string | null;
  placed_at: string;
}

/** As the subject of a sentence. */
export function wordScope({ agent, tool, app }: HoldScope): string {
  if (agent !== null) return `The writes of the agent ${agent}`;
  if (tool !== null) return `The writes of the tool ${tool}`;
  return app === null ? "All writes" : `The writes of the app ${app}`;
}

export const wordHold = (hold: PlacedHold) =>
  `${wordScope(hold)} are on hold${hold.reason === null ? "." : `: ${hold.reason.replace(/(?<![.!?])$/, ".")}`}`;

export const isOfAll = ({ agent, tool, app }: HoldScope) => (agent ?? tool ?? app) === null;
