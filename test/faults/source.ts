// The parts that the fault harness runs, from source. `built.mjs` gives the same to plain Node.

export { Supervisor } from "../../src/adapters/plugins/supervisor.js";
export { assemble } from "../../src/assemble.js";
export { checkConfig } from "../../src/config.js";
export { openSqliteStore } from "../../src/core/store/sqlite/sqlite-store.js";
export { Credentials } from "../../src/features/accounts/directory.js";
export { checkChain } from "../../src/features/audit/index.js";
export { idSource } from "../../src/lib/clock.js";
export { OnceoverError, ToolError } from "../../src/lib/errors.js";
export { movableClock } from "../../src/sdk/testing.js";
