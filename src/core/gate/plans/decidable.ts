import type { Json } from "../../../lib/json.js";
import { Meter } from "../../policy/limits.js";
import { type CompiledPolicy, matchesGlob, type PolicyStack, type Subject, testRule } from "../../policy/policy.js";

/**
 * Leaves out the rules that cannot be decided until earlier steps have run. They are not skipped: the whole policy judges
 * the call before it is sent. `known` is the known part of the arguments, if some are not known.
 */
export async function decidable(stack: PolicyStack, subject: Subject, known: Json | undefined, isAfterRead: boolean) {
  if (known === undefined && !isAfterRead) return stack;
  async function isDecidable(rule: CompiledPolicy["rules"][number]): Promise<boolean> {
    if (!matchesGlob(rule.tool ?? "*", subject.tool.name)) return true;
    if (/\b(seen|source)\s*\(/.test(rule.when ?? "")) return false;
    if (known === undefined) return true;
    const on = async (args: Json) => (await testRule(rule, { ...subject, args, meter: new Meter(() => 0) })).applies;
    const without = await on(known);
    return typeof without === "boolean" && without === (await on(subject.args));
  }
  const narrowed: CompiledPolicy[] = [];
  for (const policy of stack) {
    const rules: CompiledPolicy["rules"] = [];
    for (const rule of policy.rules) if (await isDecidable(rule)) rules.push(rule);
    const mayYetPass = policy.rules.some((rule) => rule.then !== "deny" && !rules.includes(rule));
    const isOpen = mayYetPass && policy.write_policy === "read_only";
    narrowed.push({ ...policy, rules, ...(isOpen && { write_policy: "allow_all" }) });
  }
  return narrowed as unknown as PolicyStack;
}
