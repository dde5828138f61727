import { useQuery } from "@tanstack/react-query";
import { api } from "../app/api.ts";
import { Page } from "../ui/page.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { ApprovalCard } from "./approval-card.tsx";

export default function InboxPage() {
  const query = useQuery({
    queryKey: ["approvals", "pending"],
    queryFn: () => api.approvals.list({ status: "pending" }),
  });
  return (
    <Page title="Inbox" width="narrow">
      <Loaded query={query}>
        {({ approvals }) =>
          approvals.length === 0 ? (
            <Empty title="Nothing is waiting" />
          ) : (
            approvals.map((one) => <ApprovalCard key={one.id} approval={one} />)
          )
        }
      </Loaded>
    </Page>
  );
}
