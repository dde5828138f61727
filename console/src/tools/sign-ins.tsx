import { useMutation, useQuery } from "@tanstack/react-query";
import { api, type Reply, refresh, serverUrl } from "../app/api.ts";
import { useNames } from "../app/me.ts";
import { Badge } from "../ui/badge.tsx";
import { Button } from "../ui/button.tsx";
import { plural } from "../ui/format.ts";
import { LIST, Row } from "../ui/list.tsx";
import { ErrorState } from "../ui/states.tsx";
import { RelativeTime } from "../ui/time.tsx";

type SignIn = Reply<typeof api.signIns.list>["sign_ins"][number];

export const refreshSignIns = () => refresh("runs", "tools");

/** Under "runs", since the feed tells of a run that begins to wait. */
export const useSignIns = () =>
  useQuery({ queryKey: ["runs", "sign-ins"], queryFn: async () => (await api.signIns.list()).sign_ins });

export const isWanted = ({ waiting_runs }: SignIn) => waiting_runs > 0;

/** The sign-ins to MCP servers that `where` picks, each with its buttons. Shows nothing if there is none. */
export function SignIns({ where }: { where?: (signIn: SignIn) => boolean }) {
  const shown = useSignIns().data?.filter(where ?? Boolean) ?? [];
  if (shown.length === 0) return null;
  return (
    <ul aria-label="Sign-ins to MCP servers" className={LIST}>
      {shown.map((signIn) => (
        <SignInRow key={signIn.server} {...signIn} />
      ))}
    </ul>
  );
}

function SignInRow({
  server,
  per_member,
  is_signed_in,
  signed_in_by,
  signed_in_at,
  can_sign_in,
  waiting_runs,
}: SignIn) {
  const nameOf = useNames();
  const start = useMutation({
    mutationFn: () => api.signIns.start(server, { redirect_uri: `${serverUrl}/settings/sign-ins` }),
    onSuccess: ({ url }) => location.assign(url),
  });
  const signOut = useMutation({ mutationFn: () => api.signIns.delete(server), onSettled: refreshSignIns });
  const note = (
    <>
      {per_member ? "Your own sign-in." : "One sign-in for the whole workspace."}{" "}
      {signed_in_by && signed_in_at && (
        <>
          Signed in by {nameOf(signed_in_by)} <RelativeTime at={signed_in_at} />.
        </>
      )}{" "}
      {!can_sign_in && "It takes a builder, an admin or an owner."}
    </>
  );
  const error = start.error ?? signOut.error;
  return (
    <>
      <Row title={server} note={note}>
        {waiting_runs > 0 ? (
          <Badge tone="warn">{plural(waiting_runs, "run")} waiting</Badge>
        ) : (
          <Badge tone={is_signed_in ? "good" : "neutral"}>{is_signed_in ? "Signed in" : "Signed out"}</Badge>
        )}
        {can_sign_in && (!is_signed_in || waiting_runs > 0) && (
          <Button size="small" busy={start.isPending} onClick={() => start.mutate()}>
            Sign in
          </Button>
        )}
        {can_sign_in && is_signed_in && (
          <Button size="small" busy={signOut.isPending} onClick={() => signOut.mutate()}>
            Sign out
          </Button>
        )}
      </Row>
      {error && (
        <li className="p-3">
          <ErrorState error={error} />
        </li>
      )}
    </>
  );
}
