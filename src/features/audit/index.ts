import { feature } from "../../api/feature.js";
import { Heads } from "./heads.js";
import { exportChain, getHead, listAudit } from "./operations.js";

export { checkChain } from "./check-chain.js";
export { headUnderNewKey } from "./heads.js";
export { type Flaw, Verifier } from "./verifier.js";

declare module "../../api/operation.js" {
  interface Services {
    heads: Heads;
  }
}

export const auditFeature = feature({
  operations: { "audit.list": listAudit, "audit.head": getHead, "audit.export": exportChain },
  open(services, host) {
    services.heads = new Heads(services, host);
    return undefined;
  },
  start: ({ heads }, { doesChores }) => (doesChores ? { stop: heads.keepSigning() } : undefined),
});
