import { useMutation } from "@tanstack/react-query";
import { CircleStop } from "lucide-react";
import { useState } from "react";
import { api, type Run } from "../app/api.ts";
import { STARTERS, useHasRole } from "../app/me.ts";
import { Button } from "../ui/button.tsx";
import { Actions, Dialog } from "../ui/dialog.tsx";
import { ErrorState } from "../ui/states.tsx";
import { catchUp } from "./journal.ts";
import { hasEnded } from "./names.ts";

export function useCancel(run: Run | undefined) {
  return useMutation({
    mutationFn: async () => run && api.runs.cancel(run.id),
    onSettled: () => run && catchUp(run.root_run_id),
  });
}

export function CancelButton({ run }: { run: Run }) {
  const [isAsking, setAsking] = useState(false);
  const cancel = useCancel(run);
  if (!useHasRole(STARTERS) || hasEnded(run)) return null;
  return (
    <>
      <Button variant="danger" icon={CircleStop} onClick={() => setAsking(true)}>
        Cancel run
      </Button>
      {isAsking && (
        <Dialog title="Cancel this run?" onClose={() => setAsking(false)}>
          <div className="space-y-3">
            <p>Its child runs stop too, and its open approvals are withdrawn. A call that was sent is not undone.</p>
            <ErrorState error={cancel.error} />
            <Actions>
              <Button onClick={() => setAsking(false)}>Keep it</Button>
              <Button variant="danger" busy={cancel.isPending} onClick={() => cancel.mutate()}>
                Yes, cancel it
              </Button>
            </Actions>
          </div>
        </Dialog>
      )}
    </>
  );
}
