import { Link } from "@tanstack/react-router";
import { api } from "../app/api.ts";
import { useMe } from "../app/me.ts";
import { useRunName } from "../runs/names.ts";
import { Dialog } from "../ui/dialog.tsx";
import { Paged } from "../ui/paged.tsx";
import { spellHidden } from "../ui/text.tsx";
import { RelativeTime } from "../ui/time.tsx";

/** The member's own threads. */
export function History({ onClose }: { onClose(): void }) {
  const [{ user }, runName] = [useMe(), useRunName()];
  return (
    <Dialog title="Your chats" onClose={onClose}>
      <div className="flex flex-col gap-2">
        <Paged
          queryKey={["threads", "own"]}
          read={(cursor) => api.threads.list({ actor: user.id, limit: 20, cursor })}
          rowsOf={({ threads }) => threads}
          empty={<p className="py-6 text-center text-muted">You have had none yet.</p>}
        >
          {(threads) => (
            <ul className="-mx-2">
              {threads.map(({ id, title, agent, workflow_id, created_at }) => (
                <li key={id}>
                  <Link
                    to="/playground"
                    search={{ thread: id }}
                    onClick={onClose}
                    className="block rounded-md px-2 py-1.5 hover:bg-sunken"
                  >
                    <span className="block truncate font-medium">{spellHidden(title || "No message")}</span>
                    <span className="block truncate text-xs text-muted">
                      {spellHidden(runName({ kind: "code", agent, workflow_id }))} · <RelativeTime at={created_at} />
                    </span>
                  </Link>
                </li>
              ))}
            </ul>
          )}
        </Paged>
      </div>
    </Dialog>
  );
}
