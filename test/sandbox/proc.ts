import { readdirSync, readFileSync } from "node:fs";

export function read(pid, name) {
  try {
    return readFileSync(`/proc/${pid}/${name}`, "latin1");
  } catch {
    return "";
  }
}
const statOf = (pid) => read(pid, "stat").split(") ").at(-1).split(" ");
export const isRunning = (pid) => !["", "Z"].includes(statOf(pid)[0]);
export function isInterpreter(pid) {
  const command = read(pid, "cmdline");
  return command.startsWith(process.execPath) && command.includes("sandbox/child/main.js");
}

export function descendants(parent, all = readdirSync("/proc").map((pid) => [Number(pid), Number(statOf(pid)[1])])) {
  return all.filter(([pid, above]) => pid && above === parent).flatMap(([pid]) => [pid, ...descendants(pid, all)]);
}
