import { useQuery } from "@tanstack/react-query";
import { ChevronRight } from "lucide-react";
import { useState } from "react";
import type { Message } from "../../../src/core/model/message.ts";
import { api, readAll } from "../app/api.ts";
import { EarlierCalls } from "../guard/calls.tsx";
import { cx } from "../ui/cx.ts";
import { plural } from "../ui/format.ts";
import { Markdown } from "../ui/markdown.tsx";
import { Loaded } from "../ui/states.tsx";
import { Text } from "../ui/text.tsx";
import { FoldedText, Unfold, useFold } from "../ui/value.tsx";
import type { Reviewed } from "./queries.ts";

const LATEST = 8;

async function messagesOf(runId: string): Promise<Message[]> {
  const { thread_id } = await api.runs.get(runId);
  if (thread_id) return (await readAll((page) => api.threads.get(thread_id, page))).flatMap(({ messages }) => messages);
  const facts = (await readAll((page) => api.runs.journal(runId, page))).flatMap(({ facts }) => facts);
  return facts.filter(({ type }) => type === "message").map(({ data }) => data as Message);
}

interface Props {
  approval: Reviewed;
  startsOpen?: boolean;
}

/** What led to the approval. */
export function Conversation(props: Props) {
  return props.approval.app === undefined ? <RunMessages {...props} /> : <EarlierCalls approval={props.approval} />;
}

/** They are read only once they are opened. */
function RunMessages({ approval, startsOpen = false }: Props) {
  const [isOpen, setOpen] = useState(startsOpen);
  const runIds = [...new Set([approval.root_run_id, approval.run_id])];
  const query = useQuery({
    queryKey: ["approvals", "conversation", ...runIds],
    queryFn: async () => (await Promise.all(runIds.map(messagesOf))).flat().filter(({ content }) => content),
    enabled: isOpen,
  });
  return (
    <div className="space-y-2 text-[0.8125rem]">
      <button
        type="button"
        aria-expanded={isOpen}
        onClick={() => setOpen(!isOpen)}
        className="-ml-1 flex items-center gap-1 py-0.5 font-medium text-muted hover:text-ink"
      >
        <ChevronRight className={cx("size-4", isOpen && "rotate-90")} />
        Conversation so far
      </button>
      {isOpen && <Loaded query={query}>{(messages) => <Messages messages={messages} />}</Loaded>}
    </div>
  );
}

function Messages({ messages }: { messages: Message[] }) {
  const [isOpen, open] = useFold();
  const first = isOpen ? 0 : Math.max(0, messages.length - LATEST);
  if (messages.length === 0) return <p className="text-muted">This run has no messages.</p>;
  return (
    <div className="space-y-3 border-l-2 pl-3">
      {first > 0 && <Unfold onClick={open}>Show {plural(first, "earlier message")}</Unfold>}
      {[...messages.entries()].slice(first).map(([index, { role, name, content }]) => (
        <div key={index}>
          <p className="text-xs font-medium text-muted">
            <Text>{{ user: "User", assistant: "Agent", system: "Instructions", tool: `Result of ${name}` }[role]}</Text>
          </p>
          {role === "assistant" ? (
            <Markdown>{content}</Markdown>
          ) : (
            <div className={role === "tool" ? "font-mono text-xs text-muted" : undefined}>
              <FoldedText>{content}</FoldedText>
            </div>
          )}
        </div>
      ))}
    </div>
  );
}
