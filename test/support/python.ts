import { fileURLToPath } from "node:url";
import { venvPython } from "../../scripts/venv.mjs";

/** A Python that has all of python/requirements.txt, or undefined: `describe.skipIf(!PYTHON)`. */
export const PYTHON: string | undefined = venvPython();

/** With this in its environment, a Python imports `onceover` from this checkout. */
export const PYTHON_ENV = { PYTHONPATH: fileURLToPath(new URL("../../python/src", import.meta.url)) };
