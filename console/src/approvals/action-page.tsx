import { useQuery } from "@tanstack/react-query";
import { Link } from "@tanstack/react-router";
import type { ReactNode } from "react";
import { useParam } from "../app/address.ts";
import { type Action, type Approval, api } from "../app/api.ts";
import { useNames } from "../app/me.ts";
import { SessionOf } from "../guard/calls.tsx";
import { useActorName } from "../runs/names.ts";
import { BackLink } from "../ui/back-link.tsx";
import { Badge, RiskBadge, StatusBadge } from "../ui/badge.tsx";
import { buttonClass } from "../ui/button.tsx";
import { formatTime, humanize } from "../ui/format.ts";
import { Page } from "../ui/page.tsx";
import { Loaded, Notice } from "../ui/states.tsx";
import { spellHidden, Text } from "../ui/text.tsx";
import { Details, FoldedText, Value } from "../ui/value.tsx";
import { authorityOf, ruleName } from "./authority.ts";
import { EvidenceView, UndoNote } from "./evidence.tsx";
import { ActionLink, UndoButton } from "./undo.tsx";
import { GrantOffers, Resolution, Votes } from "./votes.tsx";

const BACK = <BackLink to="/actions">Actions</BackLink>;

export default function ActionPage() {
  const id = useParam("actionId");
  const query = useQuery({ queryKey: ["actions", "one", id], queryFn: () => api.actions.get(id) });
  if (query.data) return <ActionView action={query.data} />;
  return (
    <Page title="Action" above={BACK} width="narrow">
      <Loaded query={query}>{() => null}</Loaded>
    </Page>
  );
}

function Section({ title, children }: { title: string; children: ReactNode }) {
  return (
    <section className="space-y-2 p-4">
      <h2 className="text-xs font-medium text-muted">{title}</h2>
      {children}
    </section>
  );
}

function ActionView({ action }: { action: Action }) {
  const { status, error, actor, authorized_by, sent_at, settled_at, repeat_of } = action;
  const [nameOf, actorName] = [useNames(), useActorName()];
  // For a call under a grant, the approval is that of the earlier call which the grant came with.
  const approvalId = authorized_by?.grant_id ? authorized_by.approval_id : action.approval_id;
  const approvals = useQuery({
    queryKey: ["approvals", "up-to", approvalId],
    queryFn: () => approvalsUpTo(approvalId),
  });
  const code = (text: string) => <code className="text-xs select-all">{text}</code>;
  const earlier = repeat_of && (
    <Link to="/actions/$actionId" params={{ actionId: repeat_of }} className="link">
      An earlier write
    </Link>
  );
  return (
    <Page
      title={spellHidden(action.tool)}
      above={BACK}
      width="narrow"
      description={
        <span className="flex flex-wrap gap-1.5">
          <StatusBadge status={status} />
          {action.undone_by && <Badge tone="accent">Undone</Badge>}
          <Badge>{humanize(action.side_effect)}</Badge>
          {action.side_effect === "write" && (
            <RiskBadge risk={action.risk_level} canUndo={action.can_undo || !!action.undone_by} />
          )}
        </span>
      }
      actions={
        <>
          {(status === "pending" || status === "uncertain") && (
            <Link to="/" className={buttonClass()}>
              Go to the inbox
            </Link>
          )}
          {status === "succeeded" && action.can_undo && !action.undo_action_id && (
            <UndoButton of="actions" id={action.id} />
          )}
          <Link to="/runs/$runId" params={{ runId: action.run_id }} className={buttonClass()}>
            Open its run
          </Link>
        </>
      }
    >
      {error && (
        <Notice tone={status === "uncertain" ? "warn" : status === "failed" ? "bad" : "neutral"}>
          <FoldedText>{error.message}</FoldedText>
        </Notice>
      )}
      <UndoState action={action} />
      <div className="card divide-y">
        <Section title={sent_at ? "What was sent" : "What was proposed"}>
          <Value value={action.args} />
        </Section>
        {action.original_args !== null && (
          <Section title="Before a person edited it">
            <Value value={action.original_args} />
          </Section>
        )}
        {action.result !== null && (
          <Section title="Result">
            <Value value={action.result} />
          </Section>
        )}
        <Section title="For whom">
          <p>
            <Text>{actorName(actor)}</Text>
          </p>
          {Object.keys(actor.attributes).length > 0 && <Value value={actor.attributes} />}
        </Section>
        <Section title="Authority">
          <p className="font-medium">
            <Text>{authorityOf(action, approvals.data?.[0]?.decisions ?? [], nameOf)}</Text>
          </p>
          <Loaded query={approvals}>
            {(all) =>
              authorized_by?.grant_id
                ? all[0] && <GrantOffers approval={all[0]} />
                : all.map((one) => <Decisions key={one.id} approval={one} actionId={action.id} />)
            }
          </Loaded>
          <Resolution action={action} dated />
        </Section>
        {action.context && (
          <Section title="What the rules were told">
            <Value value={action.context} />
          </Section>
        )}
        <Section title="Record">
          <Details
            rows={[
              ["Proposed", formatTime(action.created_at)],
              ["Sent", sent_at && formatTime(sent_at)],
              ["Settled", settled_at && formatTime(settled_at)],
              ["Attempts", action.attempt_count],
              ["Came from", ORIGINS[action.origin] ?? humanize(action.origin)],
              ["Session", action.origin === "guard" && <SessionOf key="session" action={action} />],
              ["Repeats", earlier],
              ["Judged by", authorized_by && spellHidden(ruleName(authorized_by.rule_id))],
              ["Policy version", authorized_by && code(authorized_by.policy_version)],
              ["Id", code(action.id)],
            ]}
          />
        </Section>
      </div>
    </Page>
  );
}

function UndoState({ action }: { action: Action }) {
  const { status, undoes, undone_by, undo_action_id, can_undo, no_undo_reason } = action;
  return (
    <>
      {undoes && (
        <Notice>
          This is the undo of <ActionLink id={undoes}>an earlier call</ActionLink>.
        </Notice>
      )}
      {undo_action_id ? (
        <Notice>
          {undone_by ? "It has been undone." : "Its undo is under way, or may have happened."}{" "}
          <ActionLink id={undo_action_id}>Open the undo</ActionLink>
        </Notice>
      ) : (
        status === "succeeded" && !can_undo && no_undo_reason && <UndoNote of={action} />
      )}
    </>
  );
}

const ORIGINS: Record<string, string> = { api: "The API", mcp: "An MCP client" };

/** An approval and those that it replaced, newest first. */
async function approvalsUpTo(id: string | null): Promise<Approval[]> {
  if (id === null) return [];
  const approval = await api.approvals.get(id);
  return [approval, ...(await approvalsUpTo(approval.replaces))];
}

function Decisions({ approval, actionId }: { approval: Approval; actionId: string }) {
  const step = approval.steps?.find(({ action_id }) => action_id === actionId);
  const isEarlier = approval.status === "superseded";
  return (
    <div className={isEarlier ? "space-y-2 rounded-lg border p-3" : "space-y-2"}>
      {isEarlier && <p className="text-xs text-muted">An earlier request, which was replaced</p>}
      <Details
        rows={[
          ["Asked because", <FoldedText key="why">{approval.reasons.join("\n")}</FoldedText>],
          ["Preview", approval.preview && <FoldedText key="preview">{approval.preview}</FoldedText>],
        ]}
      />
      <EvidenceView of={{ evidence: (step ?? approval).evidence }} />
      <Votes approval={approval} dated />
    </div>
  );
}
