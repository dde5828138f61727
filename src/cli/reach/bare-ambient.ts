import type { Ambient } from "../../domain/ambient.js";
import { idSource } from "../../domain/ids.js";
import { systemClock as clock } from "../../engine/system-clock.js";
import { standardLog } from "../../log.js";

/** For the commands that use a part of Onceover without running anything. */
export function bareAmbient(redact = (text: string) => text): Ambient {
  return { clock, log: standardLog(), observers: [], redact, random: Math.random, newId: idSource(clock, Math.random) };
}
