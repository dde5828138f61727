// Onceover's side for profile.mjs, with its files apart so that a profile names them.
import { open as openSide } from "../sides/process.mjs";

export { close, cyclesPerSecond } from "../sides/process.mjs";

export const open = (options) => openSide({ ...options, isUnbundled: true });
