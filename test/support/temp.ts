import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { whenDone } from "./after-file.js";

/** An empty folder that is removed when the test ends. */
export function tempFolder() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "onceover-")));
  whenDone(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}
