import type { ApprovalRecord } from "./approval.js";
import type { Caller } from "./caller.js";
import type { Ask } from "./policy.js";

/** An ask, with the votes that it has so far. */
export interface Ballot extends Ask {
  /** By member. An actor's vote is under the member whose key carried it, so that one key is one vote. */
  votes: string[];
  /** The run's actor has voted, as a member or through an app. */
  has_actors_vote?: boolean;
  /** How many of the votes came with a grant. */
  granting?: number;
  /** Its further approvers may decide too. `asOf` sets it. */
  is_escalated?: boolean;
}

type Voter = Pick<Caller, "member" | "actor">;
type Requested = Pick<ApprovalRecord, "actor" | "acts_for">;

/** The name under which a decision is recorded. */
export function deciderOf({ member, actor }: Voter): string {
  return actor ? `actor:${actor.id}` : member.id;
}

export function mayDecide(ask: Omit<Ballot, "votes">, voter: Voter, approval: Requested): boolean {
  const further = ask.is_escalated && ask.escalate?.approvers;
  if (further && mayDecide({ ...ask, approvers: further, is_escalated: false }, voter, approval)) return true;
  if (!ask.allow_self && mayBeActor(voter, approval)) return false;
  if (ask.approvers?.includes("requester") && isRequester(voter, approval)) return true;
  if (voter.actor) return false;
  const { role, groups, email } = voter.member;
  if (ask.approvers === null) return ["approver", "admin", "owner"].includes(role);
  const names = [`role:${role}`, ...groups.map((group) => `group:${group}`), email];
  return ask.approvers.some((approver) => names.some((name) => name?.toLowerCase() === approver.toLowerCase()));
}

/** Counts the person once on each ballot that is theirs to decide. */
export function castVote(ballots: readonly Ballot[], voter: Voter, approval: Requested, grants = false): Ballot[] {
  const isActor = mayBeActor(voter, approval);
  return ballots.map((ballot) => {
    const hasVoted = ballot.votes.includes(voter.member.id) || (isActor && ballot.has_actors_vote);
    if (hasVoted || !mayDecide(ballot, voter, approval)) return ballot;
    const marks = { has_actors_vote: isActor || ballot.has_actors_vote, votes: [...ballot.votes, voter.member.id] };
    return Object.assign({}, ballot, marks, grants && { granting: (ballot.granting ?? 0) + 1 });
  });
}

export function isCarried(ballots: readonly Ballot[]): boolean {
  return ballots.every((ballot) => ballot.votes.length >= ballot.quorum);
}

/** Equal for asks that demand the same consent. */
export function fingerprint({ rule_id, approvers, quorum, allow_self, escalate }: Ask): string {
  return JSON.stringify([rule_id, approvers, quorum, allow_self, ...(escalate ? [escalate.approvers] : [])]);
}

/** This gives rights, so it is strict: an app chooses its actors' ids, and may choose a member's. */
function isRequester({ member, actor }: Voter, approval: Requested): boolean {
  return (actor ?? member).id === approval.actor.id && (actor !== undefined) === Boolean(approval.acts_for);
}

/** This takes rights away, so a likeness is enough. */
function mayBeActor({ member, actor }: Voter, approval: Requested): boolean {
  const { id, email } = actor ?? member;
  return id === approval.actor.id || (!!email && email.toLowerCase() === approval.actor.email?.toLowerCase());
}
