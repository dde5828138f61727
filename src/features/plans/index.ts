import { feature } from "../../api/feature.js";
import { planProgram } from "./program.js";
import { submitPlan } from "./submit-plan.js";

export { pinPlan, planInput } from "./program.js";
export { PLAN_TOOL, tellPlan } from "./submit-plan.js";

export const plansFeature = feature({
  open(services) {
    services.builtIns.push(submitPlan);
  },
  programs: (services) => ({ plan: planProgram(services) }),
});
