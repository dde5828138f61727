// The parts that the fault harness runs, from the build. `source.ts` gives the same to vitest.

export { Supervisor } from "../../dist/adapters/plugins/supervisor.js";
export { assemble } from "../../dist/assemble.js";
export { checkConfig } from "../../dist/config.js";
export { openSqliteStore } from "../../dist/core/store/sqlite/sqlite-store.js";
export { Credentials } from "../../dist/features/accounts/directory.js";
export { checkChain } from "../../dist/features/audit/index.js";
export { idSource } from "../../dist/lib/clock.js";
export { OnceoverError, ToolError } from "../../dist/lib/errors.js";
export { movableClock } from "../../dist/sdk/testing.js";
