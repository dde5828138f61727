// `pathWithin`, with which a rule confines a tool to a folder. It reads only the text, so it follows no link.

import { posix, win32 } from "node:path";
import { quote } from "../problems.js";

const IS_OF_WINDOWS = /^([a-z]:[\\/]|\\\\)/i;

/** Whether the path is the folder or is under it. Throws if a tool could take either for some other place. */
export function pathWithin(path: string, folder: string): boolean {
  for (const text of [path, folder]) checkPath(text);
  if (IS_OF_WINDOWS.test(path) !== IS_OF_WINDOWS.test(folder)) return false;
  const { relative, isAbsolute, sep } = IS_OF_WINDOWS.test(folder) ? win32 : posix;
  const way = relative(folder, path);
  return way !== ".." && !way.startsWith(`..${sep}`) && !isAbsolute(way);
}

function checkPath(path: string): void {
  if (path.includes("\0")) throw new Error(`the path ${quote(path)} has a NUL`);
  if (IS_OF_WINDOWS.test(path)) return;
  if (!path.startsWith("/")) throw new Error(`the path ${quote(path)} is relative, and pathWithin() needs a full one`);
  if (/\\\.\.|\.\.\\/.test(path)) throw new Error(`the path ${quote(path)} leads to another place on Windows`);
}
