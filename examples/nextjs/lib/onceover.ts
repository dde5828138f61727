import { createOnceover, type Onceover } from "onceover";
import { config } from "./config";

// Next.js runs this module once for each bundle and again at each reload, but SQLite admits one instance.
const shared = globalThis as { onceover?: Promise<Onceover> };

// Under `next dev`, a new copy of this module may bring edited tools.
let mayBeEdited = process.env.NODE_ENV === "development";

export function getOnceover(): Promise<Onceover> {
  if (!shared.onceover || mayBeEdited) shared.onceover = replace(shared.onceover);
  mayBeEdited = false;
  return shared.onceover;
}

/** Paused runs are in the data folder, so the new instance takes them over. */
async function replace(previous?: Promise<Onceover>): Promise<Onceover> {
  // One that failed to open, on a mistake in the config, has nothing to close.
  await (await previous?.catch(() => undefined))?.close();
  return createOnceover(config);
}

/** Lets a write that is on its way finish. Cut off, it would be left for a person to settle. */
export function closeOnSignals(): void {
  for (const signal of ["SIGINT", "SIGTERM"]) {
    process.on(signal, async () => {
      await (await getOnceover()).close();
      process.exit(0);
    });
  }
}
