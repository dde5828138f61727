import { Ticket } from "lucide-react";
import { api, type Reply } from "../app/api.ts";
import { APPROVERS, useHasRole, useMe, useNames } from "../app/me.ts";
import { BackLink } from "../ui/back-link.tsx";
import { Button } from "../ui/button.tsx";
import { plural } from "../ui/format.ts";
import { Page } from "../ui/page.tsx";
import { Empty, ErrorState, Loaded, Notice } from "../ui/states.tsx";
import { Text } from "../ui/text.tsx";
import { RelativeTime } from "../ui/time.tsx";
import { Details, FoldedText } from "../ui/value.tsx";
import { RunLink, ToolName } from "./card-parts.tsx";
import { useGrants } from "./grants.ts";
import { useChange } from "./queries.ts";

type Grant = Reply<typeof api.grants.list>["grants"][number];

export default function GrantsPage() {
  const query = useGrants();
  const back = <BackLink to="/">Inbox</BackLink>;
  return (
    <Page title="Grants" width="narrow" above={back} description="Calls that someone has allowed in advance.">
      <Loaded query={query}>
        {(grants) =>
          grants.length > 0 ? (
            grants.map((grant) => <GrantCard key={grant.id} grant={grant} />)
          ) : (
            <Empty icon={Ticket} title="No grant is in force">
              To give one, choose “Allow more like this” on a call in the inbox.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

function GrantCard({ grant }: { grant: Grant }) {
  const { id, tool, calls, calls_left, scope, when, granted_by, expires_at, still_asks } = grant;
  const nameOf = useNames();
  const { user } = useMe();
  const mayRevoke = useHasRole(APPROVERS) || granted_by.includes(user.id);
  const revoke = useChange(() => api.grants.revoke(id));
  return (
    <article className="card space-y-3 p-4 sm:px-5">
      <div className="flex items-center justify-between gap-3">
        <h2 className="min-w-0 font-semibold">
          <ToolName name={tool} />: {calls_left} of {plural(calls, "call")} left
        </h2>
        {mayRevoke && (
          <Button variant="danger" busy={revoke.isPending} onClick={() => revoke.mutate(undefined)}>
            Revoke
          </Button>
        )}
      </div>
      <Details
        rows={[
          [
            "Where",
            scope === "run" ? (
              <>
                In one run. <RunLink id={grant.run_id} />
              </>
            ) : (
              <Text key="actor">{`In any run for ${nameOf(grant.actor_id)}`}</Text>
            ),
          ],
          [
            "Only when",
            when ? (
              <code key="when" className="text-xs">
                <FoldedText exact>{when}</FoldedText>
              </code>
            ) : still_asks.length > 0 ? (
              "No rule below applies"
            ) : (
              "Any arguments"
            ),
          ],
          ["Given by", <Text key="by">{granted_by.map(nameOf).join(", ")}</Text>],
          ["Ends", expires_at ? <RelativeTime key="ends" at={expires_at} /> : "With the run"],
        ]}
      />
      {still_asks.length > 0 && (
        <Notice tone="warn">
          <FoldedText>{`Not everyone who had to agree gave this grant. A call still asks where this applies:\n${still_asks.join("\n")}`}</FoldedText>
        </Notice>
      )}
      <ErrorState error={revoke.error} />
    </article>
  );
}
