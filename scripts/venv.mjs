// The virtual environment of the Python tests. Run as a script, it makes one that is missing or out of date.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const REQUIREMENTS = fileURLToPath(new URL("../python/requirements.txt", import.meta.url));
/** Onceover's own package is not installed in it, so checkouts can share one through ONCEOVER_VENV. */
const FOLDER = resolve(process.env.ONCEOVER_VENV || join(REQUIREMENTS, "../.venv"));
const PYTHON = join(FOLDER, "bin/python");
/** Written last, so that an install that was cut short counts for nothing. */
const INSTALLED = join(FOLDER, "installed.txt");

const wanted = () => readFileSync(REQUIREMENTS, "utf8");

/** The environment's Python, or undefined unless it has exactly the pinned requirements. */
export const venvPython = () =>
  existsSync(PYTHON) && existsSync(INSTALLED) && readFileSync(INSTALLED, "utf8") === wanted() ? PYTHON : undefined;

function make() {
  console.log(`Installing what the Python tests need in ${FOLDER}.`);
  const ran = (command, ...args) => spawnSync(command, args, { stdio: "inherit" }).status === 0;
  const flags = ["--quiet", "--no-compile", "--no-deps", "--disable-pip-version-check"];
  // A failure does not stop the other tests. Their report says what was skipped.
  if (ran("python3", "-m", "venv", FOLDER) && ran(PYTHON, "-m", "pip", "install", ...flags, "-r", REQUIREMENTS)) {
    writeFileSync(INSTALLED, wanted());
  }
}

if (process.argv[1] === fileURLToPath(import.meta.url) && !venvPython()) make();
