// The ids of the asks that Onceover makes itself, with no rule. The console imports this file, so it imports nothing.

export const REPEAT_AFTER_ERROR = "repeat_after_error";
export const REPEAT_IN_RUN = "repeat_in_run";
export const COMPOSED_URL = "composed_url";
export const HOLD_RULE_PREFIX = "restore:";
export const PLACED_RULE_PREFIX = "hold:";

export const isAboutRepeat = (ruleId: string) => ruleId === REPEAT_AFTER_ERROR || ruleId === REPEAT_IN_RUN;

export const isAboutHold = (ruleId: string) =>
  ruleId.startsWith(HOLD_RULE_PREFIX) || ruleId.startsWith(PLACED_RULE_PREFIX);

/** Whether a grant may meet the ask. An ask about a repeat or a hold concerns one call, so no grant covers it. */
export function isGrantable({ rule_id }: { rule_id: string }): boolean {
  return !isAboutRepeat(rule_id) && !isAboutHold(rule_id);
}
