import { accessSync, constants, existsSync, readdirSync } from "node:fs";
import { delimiter, join } from "node:path";
import { PYTHON } from "./python.js";

type Program = "chromium" | "initdb" | "pgbouncer" | "openssl" | "bwrap" | "python3";

interface Lookup {
  names: string[];
  setting?: string;
  folders?(): string[];
  tests: string;
  debian: string;
}

/** What some tests need besides Node. `setting` names the program's path, if it is not on PATH. */
const PROGRAMS: Record<Program, Lookup> = {
  chromium: {
    // The shell comes first: the full browser builds a window for each test's page, at several times the cost.
    names: ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"],
    setting: "CHROMIUM_PATH",
    tests: "the console's tests",
    debian: "chromium-headless-shell",
  },
  initdb: {
    names: ["initdb"],
    setting: "INITDB_PATH",
    // Debian keeps the server's programs off PATH.
    folders: () => foldersIn("/usr/lib/postgresql").map((version) => join(version, "bin")),
    tests: "the tests on PostgreSQL",
    debian: "postgresql",
  },
  pgbouncer: {
    names: ["pgbouncer"],
    folders: () => ["/usr/sbin"],
    tests: "the tests of a pooler",
    debian: "pgbouncer",
  },
  openssl: { names: ["openssl"], tests: "the tests of TLS to PostgreSQL", debian: "openssl" },
  bwrap: { names: ["bwrap"], tests: "the tests of cells inside bubblewrap", debian: "bubblewrap" },
  python3: {
    names: ["python3"],
    tests: "the Python plugin's tests and the comparisons with CPython",
    debian: "python3",
  },
};

const foldersIn = (parent: string) => (existsSync(parent) ? readdirSync(parent).map((name) => join(parent, name)) : []);

function isProgram(path: string) {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

/** The program's path, or undefined: `describe.skipIf(!findProgram("chromium"))`. */
export function findProgram(program: Program) {
  const { names, setting, folders: more = () => [] } = PROGRAMS[program];
  const named = setting && process.env[setting];
  if (named) return existsSync(named) ? named : undefined;
  const folders = [...(process.env.PATH ?? "").split(delimiter), ...more()];
  return names.flatMap((name) => folders.map((folder) => join(folder, name))).find(isProgram);
}

/** Vitest's global set-up. After the run it says what was skipped; with ONCEOVER_SKIP_NOTHING it refuses to start. */
export default function reportMissingPrograms() {
  const notes = Object.entries(PROGRAMS)
    .filter(([program]) => !findProgram(program as Program))
    .map(([program, { tests, debian, setting }]) => {
      const other = setting ? `, or set ${setting} to its path` : "";
      return `Skipped ${tests}: ${program} is missing. Install it (apt install ${debian})${other}.`;
    });
  if (!PYTHON) {
    notes.push(
      "Skipped the tests of the Python package, agents and MCP clients: their virtual environment is missing or out of date. " +
        "Make it with `node scripts/venv.mjs`, which needs PyPI and Python 3.10 or later (apt install python3-venv).",
    );
  }
  if (notes.length > 0 && process.env.ONCEOVER_SKIP_NOTHING) throw new Error(notes.join("\n"));
  return () => {
    for (const note of notes) console.warn(note);
  };
}
