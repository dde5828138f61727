import { type ChatAddToolApproveResponseFunction, getToolName, isToolUIPart, type UIMessage } from "ai";

/** What Onceover says of something that a reply waits for. */
interface Wait {
  id: string;
  message: string;
  approval?: { preview: string | null };
}

export type ChatMessage = UIMessage<unknown, { status: { status: string; waiting_on: Wait[] } }>;

interface Props {
  part: ChatMessage["parts"][number];
  from: ChatMessage["role"];
  decide: ChatAddToolApproveResponseFunction;
}

const STEPS: Record<string, string> = { getOrder: "Order lookup", refund: "Refund" };
const STATES: Record<string, string> = {
  "output-available": "done",
  "output-error": "failed",
  "output-denied": "rejected",
};

const summaryOf = ({ approval, message }: Wait) => approval?.preview ?? message;

export function Part({ part, from, decide }: Props) {
  if (part.type === "text") {
    // Text is dropped when a model's reply breaks off and is asked for again.
    return part.providerMetadata?.onceover?.dropped ? null : <p className={`bubble ${from}`}>{part.text}</p>;
  }
  if (part.type === "data-status") {
    return part.data.waiting_on.map((wait) => (
      <div key={wait.id} className="card">
        <p className="note">Waiting for the shop</p>
        <strong>{summaryOf(wait)}</strong>
      </div>
    ));
  }
  if (!isToolUIPart(part)) return null;
  if (part.state !== "approval-requested") {
    return <p className="note">{`${STEPS[getToolName(part)] ?? "Step"}: ${STATES[part.state] ?? "pending"}`}</p>;
  }
  const { id, descriptor } = part.approval;
  return (
    <div className="card asking">
      <p className="note">Nothing happens until you approve</p>
      <strong>{summaryOf(descriptor as Wait)}</strong>
      <div className="row">
        <button type="button" className="primary" onClick={() => decide({ id, approved: true })}>
          Approve
        </button>
        <button type="button" onClick={() => decide({ id, approved: false })}>
          Reject
        </button>
      </div>
    </div>
  );
}
