// Two asks come from Onceover itself, and not from a rule. Each is about one call, so no grant covers it.
export const REPEAT_AFTER_ERROR = "repeat_after_error";
export const HOLD_RULE_PREFIX = "restore:";

export function isGrantable({ rule_id }: { rule_id: string }): boolean {
  return rule_id !== REPEAT_AFTER_ERROR && !rule_id.startsWith(HOLD_RULE_PREFIX);
}
