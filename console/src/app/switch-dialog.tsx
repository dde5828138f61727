import { useQuery } from "@tanstack/react-query";
import { createClient } from "../../../src/sdk/client.ts";
import { Button } from "../ui/button.tsx";
import { Actions, Dialog } from "../ui/dialog.tsx";
import { Loaded } from "../ui/states.tsx";
import { Text } from "../ui/text.tsx";
import { Details } from "../ui/value.tsx";
import { serverUrl } from "./api.ts";
import { type Me, useMe } from "./me.ts";
import { offered, takeOffer } from "./session.ts";

const nameOf = ({ user, workspace }: Me) => <Text>{`${user.email ?? "The owner"}, in ${workspace.name}`}</Text>;

/** Asks before a link's token takes the place of the session. */
export default function SwitchDialog({ token }: { token: string }) {
  const me = useMe();
  const other = useQuery({
    queryKey: ["offered", token],
    queryFn: () => createClient({ url: serverUrl, api_key: token }).auth.me(),
  });
  const stay = () => offered.set(null);
  return (
    <Dialog title="Switch to another account?" onClose={stay}>
      <div className="space-y-3">
        <p className="text-muted">The link that you opened signs in. Switch only if you know where it came from.</p>
        <Loaded query={other}>
          {(them) => (
            <Details
              rows={[
                ["You are", nameOf(me)],
                ["The link is for", nameOf(them)],
              ]}
            />
          )}
        </Loaded>
        <Actions>
          <Button onClick={stay}>Stay as I am</Button>
          <Button variant="primary" disabled={!other.data} onClick={takeOffer}>
            Switch
          </Button>
        </Actions>
      </div>
    </Dialog>
  );
}
