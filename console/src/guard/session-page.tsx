import { useParam, useSearchState } from "../app/address.ts";
import { api } from "../app/api.ts";
import { BackLink } from "../ui/back-link.tsx";
import { None } from "../ui/list.tsx";
import { Page } from "../ui/page.tsx";
import { Paged } from "../ui/paged.tsx";
import { spellHidden, Text } from "../ui/text.tsx";
import { Calls } from "./calls.tsx";

const BACK = <BackLink to="/actions">Actions</BackLink>;

/** Each guarded call is a run of its own. Here those of one session read as one timeline. */
export default function SessionPage() {
  const app = useParam("app");
  const [{ session = "" }] = useSearchState();
  return (
    <Page
      title={`A session of ${spellHidden(app)}`}
      description={<Text exact>{session}</Text>}
      above={BACK}
      width="narrow"
    >
      <Paged
        queryKey={["actions", "session", app, session]}
        read={(cursor) => api.guard.list({ app, session, cursor })}
        rowsOf={({ calls }) => calls}
        empty={<None>This session has no calls on record.</None>}
      >
        {(calls) => (
          <div className="card p-4">
            <Calls calls={calls} />
          </div>
        )}
      </Paged>
    </Page>
  );
}
