import { Session } from "node:inspector/promises";
import { warmingUp } from "../race.mjs";
import { close, cyclesPerSecond, open } from "../sides/process.mjs";

/** For each load: the rate of Onceover's approval cycle, and a CPU profile of it. */
export async function sample({ folder, loads }) {
  await open({ module: "onceover", folder, isUnbundled: true });
  for (const load of loads) await cyclesPerSecond(warmingUp(load));
  const session = new Session();
  session.connect();
  await session.post("Profiler.enable");
  await session.post("Profiler.setSamplingInterval", { interval: 500 });
  const samples = [];
  for (const load of loads) {
    await session.post("Profiler.start");
    const rate = await cyclesPerSecond(load);
    samples.push({ rate, ...(await session.post("Profiler.stop")) });
  }
  await close();
  return samples;
}
