import { toolsNamedIn } from "../../adapters/tools/hook-templates.js";
import { sideEffectOf } from "../../adapters/tools/http/http-tool.js";
import { isSafeMethod, type ToolOverride } from "../../adapters/tools/tool-config.js";
import { type EntityRows, joinRows } from "../../api/commit-once.js";
import { type Call, isAdmin } from "../../api/operation.js";
import { type SecretUse, usesOf, usesOfWorkflow } from "../../catalogue/secret-origins.js";
import type { DefinitionKind, Stored } from "../../catalogue/stored-definitions.js";
import { newEntity } from "../../core/model/entity.js";
import type { Policy, Rule } from "../../core/model/rules.js";
import { type CompiledPolicy, canMatchUnder, matchesGlob } from "../../core/policy/policy.js";
import { OnceoverError } from "../../lib/errors.js";
import { canonicalJson, type JsonObject } from "../../lib/json.js";
import { inSlices } from "../../lib/offload/slices.js";
import { quote } from "../../lib/problems.js";
import { agreementRows } from "../secrets/index.js";
import type { Workflow } from "../workflows/contract.js";
import { guardedRequests, twinnings, unguardings, webhooksOf } from "./guarded-requests.js";

/** Under an agent's name: the builder who wrote all of its policy, and so may loosen it. */
const POLICY_AUTHOR = "policy_author";

/** A definition is new if it has no `before`, and is deleted if it has no `after`. */
interface Edit {
  name: string;
  before?: JsonObject | undefined;
  after?: JsonObject | undefined;
}

const isSame = (one: unknown, other: unknown) => canonicalJson(one ?? null) === canonicalJson(other ?? null);

function refuse(ways: string[]): void {
  if (ways.length === 0) return;
  throw new OnceoverError("forbidden", `Only an admin or owner can ${[...new Set(ways)].slice(0, 5).join(", or ")}.`);
}

/**
 * Rejects unless the caller may make these edits, given the workspace's secrets and rules. Commit the rows with them.
 * A save that changes nothing agrees to all that the definition sends, and any other only to what it adds.
 */
export async function authorizeEdits(
  call: Call<"catalogue" | "store">,
  kind: DefinitionKind,
  edits: Edit[],
): Promise<EntityRows> {
  if ((kind === "tool" || kind === "mcp_server") && !isAdmin(call.caller)) {
    const guarded = await guardedRequests(call.catalogue);
    for await (const { name, before, after } of inSlices(edits)) {
      refuse(unguardings(guarded, kind, name, after));
      if (after) refuse(twinnings(guarded, { kind, name, config: after }, before));
    }
  }
  const authors = kind === "agent" ? await Promise.all(edits.map((edit) => authorRows(call, edit))) : [];
  const [uses, kept]: [SecretUse[], SecretUse[]] = [[], []];
  for await (const { before, after } of inSlices(edits)) {
    if (after) uses.push(...usesOf(kind, after));
    if (before && !isSame(before, after)) kept.push(...usesOf(kind, before));
  }
  return joinRows([...authors, { put: await agreementRows(call, { uses, kept }) }]);
}

/** The same for a workflow's next version. */
export async function authorizeWorkflow(
  call: Call<"catalogue" | "store">,
  before: Workflow | undefined,
  after: Workflow,
  isRestored: boolean,
): Promise<Partial<EntityRows>> {
  const added = webhooksOf(after).filter((webhook) => !webhooksOf(before).some((one) => isSame(one, webhook)));
  if (added.length > 0 && !isAdmin(call.caller)) {
    const guarded = await guardedRequests(call.catalogue);
    refuse(added.flatMap((webhook) => twinnings(guarded, webhook)));
  }
  const kept = before && !isSame(before, after) ? usesOfWorkflow(before) : [];
  return { put: await agreementRows(call, { uses: usesOfWorkflow(after), kept, isRestored }) };
}

async function authorRows(call: Call, { name, before, after }: Edit): Promise<Partial<EntityRows>> {
  const [was, is] = [before, after].map((agent) => (agent?.policy ?? {}) as Policy) as [Policy, Policy];
  if (isSame(was, is)) return {};
  const { member, workspace_id } = call.caller;
  const author = await call.reader.entity<string>(POLICY_AUTHOR, name);
  const isBuilder = !isAdmin(call.caller);
  const isTheirs = isBuilder && (isSame(was, {}) || author?.body === member.id);
  if (isBuilder && !isTheirs && !keepsPolicy(was, is)) {
    refuse([`${after ? "loosen the policy of" : "delete"} the agent ${quote(name)}, whose policy someone else wrote`]);
  }
  if (!isTheirs || isSame(is, {})) return { remove: author ? [author] : [] };
  return { put: author ? [] : [newEntity({ workspace_id, kind: POLICY_AUTHOR, id: name }, member.id)] };
}

/** The ways in which a definition would let calls past people. Those are matters of policy, so not for a builder. */
export function loosenings(kind: DefinitionKind, name: string, config: Stored<DefinitionKind>, policy: CompiledPolicy) {
  if (kind === "tool") {
    const tool = config as Stored<"tool">;
    if (sideEffectOf(tool) === "read") return isSafeMethod(tool.method) ? [] : [`declare a ${tool.method} a read`];
    return [...claimsOf(tool), ...allowedBy(policy, (glob) => matchesGlob(glob, name))];
  }
  if (kind !== "mcp_server") return [];
  const server = config as Stored<"mcp_server">;
  return [
    ...(["trust_annotations", "definite_errors"] as const).filter((key) => server[key]).map((key) => `set ${key}`),
    ...Object.values(server.tools).flatMap(claimsOf),
    ...allowedBy(policy, (glob) => canMatchUnder(glob, `${name}.`)),
  ];
}

/**
 * The ways in which a definition's hooks would reach past a builder. Hooks read with the rights of whoever runs the
 * tool, so a builder's may name only what builders define: the tools of their own server, or stored HTTP tools.
 */
export async function hookLoosenings(
  call: Call<"catalogue">,
  kind: DefinitionKind,
  name: string,
  config: Stored<DefinitionKind>,
) {
  if (kind !== "tool" && kind !== "mcp_server") return [];
  const tools = kind === "tool" ? [config as Stored<"tool">] : Object.values((config as Stored<"mcp_server">).tools);
  const named = tools.flatMap(toolsNamedIn);
  if (named.length === 0) return [];
  const { catalogue } = call;
  const [names, stored, { rules }] = await Promise.all([
    catalogue.names(),
    catalogue.entities.all("tool"),
    catalogue.policy(),
  ]);
  const isOwn = (tool: string) =>
    kind === "mcp_server"
      ? tool.startsWith(`${name}.`) || !(tool.includes(".") || names.tools.includes(tool))
      : tool === name || (stored.has(tool) && !catalogue.file.claims("tool", tool));
  return named.flatMap(([key, tool]) => {
    if (key === "context") return "set context, which rules believe";
    if (key === "reconcile") return "set reconcile, which lets a write be sent again unasked";
    const trusting = key === "undo" && rules.find(({ when }) => when?.includes("can_undo"));
    if (trusting) return `set undo, which the rule ${trusting.id} believes`;
    return isOwn(tool)
      ? []
      : `name ${quote(tool)} in ${key}, since it is not ${kind === "tool" ? "a stored tool" : "this server's"}`;
  });
}

function claimsOf({ side_effect, risk_level = "R2", repeatable, idempotent_for_seconds }: ToolOverride): string[] {
  if (side_effect === "read") return ["declare an MCP tool a read"];
  return [
    ...(risk_level < "R2" ? ["put a write's risk below R2"] : []),
    ...(repeatable ? ["set repeatable, which lets a model repeat a write unasked"] : []),
    ...(idempotent_for_seconds ? ["set idempotent_for_seconds, which lets a write be sent again unasked"] : []),
  ];
}

/** A rule that allows a tool by name trusts what stands behind that name. */
function allowedBy({ rules }: CompiledPolicy, covers: (glob: string) => boolean): string[] {
  const allowing = rules.filter(({ then, tool = "*" }) => then === "allow" && tool !== "*" && covers(tool));
  return allowing.map(({ id }) => `define a tool that the rule ${id} allows`);
}

const STRICTEST_FIRST = ["read_only", "confirm_all_writes", "confirm_risky", "allow_all"];

/** Whether an agent's policy still demands all that it did. A change that could go either way counts as looser. */
function keepsPolicy(before: Policy, after: Policy): boolean {
  const { rules: had = [], write_policy: was = "allow_all", ...terms } = before;
  const { rules: has = [], write_policy: is = "allow_all", ...nextTerms } = after;
  if (had.length === 0 && was === "allow_all" && Object.keys(terms).length === 0) return true;
  const isAmong = (rules: Rule[], rule: Rule) => rules.some((one) => isSame(one, rule));
  return (
    STRICTEST_FIRST.indexOf(is) <= STRICTEST_FIRST.indexOf(was) &&
    isSame(terms, nextTerms) &&
    had.every((rule) => rule.then === "allow" || isAmong(has, rule)) &&
    has.every((rule) => rule.then !== "allow" || isAmong(had, rule))
  );
}
