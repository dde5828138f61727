import { feature } from "../../api/feature.js";
import { testPolicy } from "./backtest.js";
import { startExpiry } from "./expiry.js";
import { policyOperations } from "./operations.js";
import { suggestRules } from "./suggest.js";

export type { Report } from "./backtest.js";
export { unfitApprovers, unfitQuestions, warningsShape } from "./operations.js";
export type { Suggestion } from "./suggest.js";

export const policyFeature = feature({
  operations: { ...policyOperations, "policy.test": testPolicy, "policy.suggest": suggestRules },
  start: (services, { doesChores }) => (doesChores ? { stop: startExpiry(services) } : undefined),
});
