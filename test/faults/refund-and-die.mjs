// A process that is really killed at one point of a refund.
import * as product from "./built.mjs";
import { tryRefund } from "./refund.mjs";

const [folder, scenario, crashAt] = process.argv.slice(2);
await tryRefund(product, folder, JSON.parse(scenario), { crashAt, die: () => process.kill(process.pid, "SIGKILL") });
