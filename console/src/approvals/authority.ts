import { COMPOSED_URL, isAboutHold } from "../../../src/core/model/built-in-asks.ts";
import type { Action, Approval } from "../app/api.ts";

type Decision = Approval["decisions"][number];

/** Some rule ids stand for the policy's own defaults. */
export function ruleName(id: string): string {
  if (id === "reads" || id === COMPOSED_URL) return "the default for reads";
  if (isAboutHold(id)) return "a hold";
  const [, setting] = /^(?:agent:|run:)?write_policy:(.+)$/.exec(id) ?? [];
  return setting ? `the default for writes (${setting.replaceAll("_", " ")})` : `the rule ${id}`;
}

/** Of all the decisions on an action, those on its last approval. The edit that opened that approval counts. */
export function lastVotes(action: Action & { decisions?: (Decision & { approval_id: string })[] }): Decision[] {
  const { decisions = [], approval_id: last, authorized_by } = action;
  if (authorized_by?.grant_id) return [];
  return decisions.filter(
    (one, index) => one.approval_id === last || (one.decision === "edit" && decisions[index + 1]?.approval_id === last),
  );
}

/**
 * Who or what let an action go ahead, or stopped it. `votes` are those of the approval behind it: the action's own
 * `decided_by` would not do, since it also names whoever resolved it or approved an earlier version.
 */
export function authorityOf(action: Action, votes: Decision[], nameOf: (id: string) => string): string {
  const { status, authorized_by, error } = action;
  function by(word: string, ...kinds: Decision["decision"][]): string {
    const people = votes.filter(({ decision }) => kinds.includes(decision)).map((vote) => nameOf(vote.by));
    return people.length > 0 ? ` ${word} ${[...new Set(people)].join(", ")}` : "";
  }
  if (status === "pending") return "Waiting for a decision";
  if (status === "expired") return "Nobody decided in time";
  if (status === "rejected") return `Rejected${by("by", "reject")}`;
  if (status === "answered") return `Answered${by("by", "respond")}`;
  if (status === "denied") {
    const [, id] = /^Denied by (.+?): /.exec(error?.message ?? "") ?? [];
    return id ? `Denied by ${ruleName(id)}` : "Denied";
  }
  if (!authorized_by) return "Never allowed";
  if (authorized_by.grant_id) {
    const givers = votes.filter(({ grant }) => grant).map((vote) => nameOf(vote.by));
    return `Allowed by a grant${givers.length > 0 ? ` from ${givers.join(", ")}` : ""}`;
  }
  if (authorized_by.approval_id) return `Approved${by("by", "approve", "edit")}`;
  return `Allowed by ${ruleName(authorized_by.rule_id)}`;
}
