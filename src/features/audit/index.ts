import { feature } from "../../api/feature.js";
import { Heads } from "./heads.js";
import { listAudit, listFormerMembers } from "./log.js";
import { exportChain, getHead } from "./operations.js";

export { checkChain } from "./check-chain.js";
export { auditConfig } from "./config-changes.js";
export { headUnderNewKey } from "./heads.js";
export { type Flaw, Verifier } from "./verifier.js";

declare module "../../api/operation.js" {
  interface Services {
    heads: Heads;
  }
}

export const auditFeature = feature({
  operations: {
    "formerMembers.list": listFormerMembers,
    "audit.list": listAudit,
    "audit.head": getHead,
    "audit.export": exportChain,
  },
  open(services, host) {
    services.heads = new Heads(services, host);
    return undefined;
  },
  start: ({ heads }, { doesChores }) => (doesChores ? { stop: heads.keepSigning() } : undefined),
});
