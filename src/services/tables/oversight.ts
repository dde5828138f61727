import type { Operation } from "../operation.js";
import { testPolicy } from "../operations/backtest.js";
import { getBudget, setBudget } from "../operations/budgets.js";
import { listGrants, revokeGrant } from "../operations/grants.js";
import { getHold, liftHold } from "../operations/hold.js";
import type { OVERSIGHT_ROUTES } from "../routes/oversight.js";

export const OVERSIGHT_OPERATIONS = {
  "grants.list": listGrants,
  "grants.revoke": revokeGrant,
  "budget.get": getBudget,
  "budget.set": setBudget,
  "hold.get": getHold,
  "hold.lift": liftHold,
  "policy.test": testPolicy,
} satisfies Record<keyof typeof OVERSIGHT_ROUTES, Operation>;
