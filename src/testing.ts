export type { Script, ScriptedReply } from "./domain/model.js";
export { type MovableClock, movableClock } from "./testing/movable-clock.js";
export { callTool, callTools, say, scripted, turns } from "./testing/scripts.js";
