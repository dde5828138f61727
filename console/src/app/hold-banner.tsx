import { useMutation, useQuery } from "@tanstack/react-query";
import { History, type LucideIcon, OctagonPause } from "lucide-react";
import { type ReactNode, useState } from "react";
import { type PlacedHold, wordHold, wordScope } from "../../../src/core/model/placed-hold.ts";
import { Button } from "../ui/button.tsx";
import { FormDialog } from "../ui/dialog.tsx";
import { Text } from "../ui/text.tsx";
import { RelativeTime } from "../ui/time.tsx";
import { api, refresh } from "./api.ts";
import { ADMINS, useHasRole } from "./me.ts";

/** The feed does not tell of holds. */
const ASK_EVERY_MS = 10_000;

export const useHold = () =>
  useQuery({ queryKey: ["hold"], queryFn: () => api.hold.get(), refetchInterval: ASK_EVERY_MS });

export function HoldBanner() {
  const [isOwner, isAdmin] = [useHasRole(["owner"]), useHasRole(ADMINS)];
  const { data: hold } = useHold();
  const restoredAt = hold?.lifted_at === null && hold.restored_at;
  if (!hold || (!restoredAt && hold.placed.length === 0)) return null;
  return (
    <section aria-label="Hold on writes" className="max-h-[40dvh] divide-y overflow-y-auto border-b bg-warn-soft">
      {restoredAt && (
        <Line icon={History} button={isOwner && <Lift />}>
          {hold.reason} Every write asks a person until an owner lifts the hold, which began{" "}
          <RelativeTime at={restoredAt} />.
        </Line>
      )}
      {hold.placed.map((one) => (
        <Line key={one.id} icon={OctagonPause} button={isAdmin && <Lift placed={one} />}>
          <Text>{wordHold(one)}</Text> Each asks a person until an admin lifts the hold, which began{" "}
          <RelativeTime at={one.placed_at} />.
        </Line>
      ))}
    </section>
  );
}

function Line({ icon: Icon, button, children }: { icon: LucideIcon; button: ReactNode; children: ReactNode }) {
  return (
    <div className="flex flex-wrap items-center justify-center gap-x-4 gap-y-2 px-4 py-2">
      <p className="flex min-w-0 gap-2 text-warn">
        <Icon className="mt-0.5 size-4 shrink-0" />
        <span className="min-w-0 wrap-anywhere">{children}</span>
      </p>
      {button}
    </div>
  );
}

/** With no `placed`, it is for the hold that a restore brought. */
function Lift({ placed }: { placed?: PlacedHold }) {
  const [isAsking, setAsking] = useState(false);
  const { agent, tool, app } = placed ?? {};
  const scope = { agent: agent ?? undefined, tool: tool ?? undefined, app: app ?? undefined };
  const mutation = useMutation({
    mutationFn: () => api.hold.lift({ ...scope, kind: placed ? "placed" : "restore" }),
    onSettled: () => refresh("hold"),
  });
  return (
    <>
      <Button onClick={() => setAsking(true)}>Lift the hold…</Button>
      {isAsking && (
        <FormDialog
          title="Lift the hold?"
          submit="Lift"
          onSubmit={() => mutation.mutate()}
          mutation={mutation}
          onClose={() => setAsking(false)}
        >
          {placed ? (
            <p className="text-muted">
              <Text>{wordScope(placed)}</Text> then follow the policy again, unless another hold covers them. Those that
              already wait in the inbox still need an answer.
            </p>
          ) : (
            <>
              <p className="text-muted">
                The data does not know all that has happened, so a request or webhook that is delivered again looks new.
                Lift the hold once no more of those can come.
              </p>
              <p className="text-muted">
                New runs then follow the policy again. Runs from before the hold still ask for each write.
              </p>
            </>
          )}
        </FormDialog>
      )}
    </>
  );
}
