import { useBlocker } from "@tanstack/react-router";
import { Button } from "../ui/button.tsx";
import { Actions, Dialog } from "../ui/dialog.tsx";

/** While it is rendered, going to another page, reloading and closing the tab all ask first. */
export function LeaveGuard() {
  const { status, proceed, reset } = useBlocker({
    shouldBlockFn: ({ current, next }) => current.pathname !== next.pathname,
    withResolver: true,
  });
  if (status !== "blocked") return null;
  return (
    <Dialog title="Leave without saving?" onClose={reset}>
      <p className="mb-2 text-muted">Your changes on this page will be lost.</p>
      <Actions>
        <Button onClick={reset}>Keep editing</Button>
        <Button variant="danger" onClick={proceed}>
          Discard and leave
        </Button>
      </Actions>
    </Dialog>
  );
}
