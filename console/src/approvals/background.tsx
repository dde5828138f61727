import { COMPOSED_URL, isAboutHold } from "../../../src/core/model/built-in-asks.ts";
import { useNames } from "../app/me.ts";
import { plural } from "../ui/format.ts";
import { Text } from "../ui/text.tsx";
import { Details, FoldedText } from "../ui/value.tsx";
import type { Reviewed } from "./queries.ts";

type Ask = NonNullable<Reviewed["review"]>["asks"][number];

const or = new Intl.ListFormat("en", { type: "disjunction" });

function wordApprover(approver: string): string {
  if (approver === "requester") return "the requester";
  return approver.replace(/^group:(.*)/, "the $1 group").replace(/^role:(.*)/, "$1s");
}

export function wordAsk({ approvers, quorum, votes, allow_self }: Ask): string {
  const whom = or.format((approvers ?? ["role:approver", "role:admin", "role:owner"]).map(wordApprover));
  return `${plural(quorum - votes, votes > 0 ? "more approval" : "approval")} from ${whom}${allow_self ? "" : ", other than whoever asked for it"}`;
}

/** Who must still agree. Nothing, if the reader's own word is enough. */
function needsOf({ status, review }: Reviewed): string[] {
  if (status !== "pending" || !review || review.may.includes("respond")) return [];
  return review.asks.filter(({ votes, quorum }) => votes < quorum).map(wordAsk);
}

/** Why people are asked, by and for whom, and who else must agree: for one approval, or summed over a table's. */
export function Background({ approvals }: { approvals: Reviewed[] }) {
  const nameOf = useNames();
  const lines = (of: (approval: Reviewed) => string[]) =>
    [...new Set(approvals.flatMap(of))].filter(Boolean).join("\n");
  const calls = (of: (approval: Reviewed) => string[]) => lines((one) => (one.kind !== "question" ? of(one) : []));
  const reasons = calls(({ reasons }) => reasons);
  const rules = calls(
    ({ review }) =>
      review?.asks.map(({ rule_id }) =>
        isAboutHold(rule_id)
          ? ""
          : rule_id
              .replace(/^write_policy:.*/, "the default for writes")
              .replace(COMPOSED_URL, "the default for reads"),
      ) ?? [],
  ).replaceAll("\n", ", ");
  const texts = {
    App: lines(({ app = "" }) => [app]),
    "Reason given": lines(({ why = "" }) => [why]),
    Requested: lines(({ chain, actor }) => [
      `${chain.length > 0 ? `By ${chain.join(" → ")}, for` : "For"} ${actor.email ?? nameOf(actor.id)}`,
    ]),
    "Agreed so far": lines(({ status, decisions }) =>
      status === "pending"
        ? decisions
            .filter((one) => !one.has_lapsed)
            .map(({ by, comment }) => nameOf(by) + (comment ? `: ${comment}` : ""))
        : [],
    ),
    // A card says it higher up.
    Stuck: lines(({ undecidable = "" }) => (approvals.length > 1 ? [undecidable] : [])),
    Needs: lines((one) => (one.budget && one.review?.may.length ? [] : needsOf(one))),
  };
  const why = reasons && (
    <>
      <FoldedText>{reasons}</FoldedText>{" "}
      {rules && !reasons.includes(rules) && (
        <span className="text-muted">
          <Text>{`Rule: ${rules}`}</Text>
        </span>
      )}
    </>
  );
  return (
    <div className="text-[0.8125rem]">
      <Details
        rows={[
          ["Why it asks", why || null],
          ...Object.entries(texts).map(([label, text]): [string, React.ReactNode] => [
            label,
            text ? <FoldedText key={label}>{text}</FoldedText> : null,
          ]),
        ]}
      />
    </div>
  );
}
