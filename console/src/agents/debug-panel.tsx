import { useMutation } from "@tanstack/react-query";
import { Link } from "@tanstack/react-router";
import { Send } from "lucide-react";
import { useState } from "react";
import { api, type Reply } from "../app/api.ts";
import { Section } from "../editor/section.tsx";
import { StatusBadge } from "../ui/badge.tsx";
import { Button } from "../ui/button.tsx";
import { Actions, submitOnCtrlEnter } from "../ui/dialog.tsx";
import { Field, Textarea } from "../ui/field.tsx";
import { humanize, plural } from "../ui/format.ts";
import { LIST } from "../ui/list.tsx";
import { ErrorState, Notice } from "../ui/states.tsx";
import { Text } from "../ui/text.tsx";
import { Details, FoldedText, Unfold, Value } from "../ui/value.tsx";

type Turn = Reply<typeof api.agents.debug> & { text: string };

const EVENTS_AT_ONCE = 100;

export function DebugPanel({ agent }: { agent: string }) {
  const [text, setText] = useState("");
  const [turns, setTurns] = useState<Turn[]>([]);
  const send = useMutation({
    mutationFn: (sent: string) => api.agents.debug(agent, { text: sent, conversation_id: turns[0]?.conversation_id }),
    onSuccess(reply, sent) {
      setTurns([{ ...reply, text: sent }, ...turns]);
      setText((typed) => (typed === sent ? "" : typed));
    },
  });
  return (
    <div className="space-y-6">
      <form
        className="card space-y-2 p-4"
        onSubmit={(event) => {
          event.preventDefault();
          if (!send.isPending) send.mutate(text);
        }}
        onKeyDown={submitOnCtrlEnter}
      >
        <Field label="Message" hint="This runs the agent as it is saved, and its tool calls are real.">
          <Textarea required value={text} onChange={({ target }) => setText(target.value)} />
        </Field>
        <ErrorState error={send.error} />
        <Actions>
          {turns.length > 0 && (
            <Button disabled={send.isPending} onClick={() => setTurns([])}>
              New conversation
            </Button>
          )}
          <Button type="submit" variant="primary" icon={Send} busy={send.isPending}>
            Send
          </Button>
        </Actions>
      </form>
      {turns.map((turn, index) => (
        <TurnView key={turn.run_id} turn={turn} number={turns.length - index} />
      ))}
    </div>
  );
}

function TurnView({ turn, number }: { turn: Turn; number: number }) {
  const { text, run_id, status, answer, error, prompt, execution_events: events } = turn;
  const [shown, setShown] = useState(EVENTS_AT_ONCE);
  const actions = (
    <>
      <StatusBadge status={status} />
      <Link to="/runs/$runId" params={{ runId: run_id }} target="_blank" className="link">
        Open the run
      </Link>
    </>
  );
  return (
    <Section title={`Turn ${number}`} actions={actions}>
      {["waiting", "queued", "running"].includes(status) && (
        <Notice tone="warn">The run had not ended, so this is what it had done by then. Open it to go on.</Notice>
      )}
      <div className={LIST}>
        <div className="p-4">
          <Details
            rows={[
              ["Sent", <FoldedText key="sent">{text}</FoldedText>],
              ["Answer", answer ? <FoldedText key="answer">{answer}</FoldedText> : null],
              ["Error", error && <FoldedText key="error">{error.message}</FoldedText>],
            ]}
          />
        </div>
        <section aria-label={`Prompt of turn ${number}`} className="space-y-2 p-4">
          <h3 className="font-medium">The prompt that it pulled</h3>
          {prompt?.length ? (
            <Details
              rows={prompt.map(({ role, content }) => [humanize(role), <FoldedText key={role}>{content}</FoldedText>])}
            />
          ) : (
            <p className="text-muted">{prompt ? "The prompt was empty." : "It did not ask for one."}</p>
          )}
        </section>
        <section aria-label={`Events of turn ${number}`} className="space-y-2 p-4">
          <h3 className="font-medium">{plural(events.length, "event")}</h3>
          <ol className="space-y-2">
            {[...events.slice(0, shown).entries()].map(([index, { type, data }]) => (
              <li key={index} className="grid gap-x-4 border-l-2 pl-3 sm:grid-cols-[10rem_minmax(0,1fr)]">
                <code className="text-xs leading-5">
                  <Text>{type}</Text>
                </code>
                {Object.keys(data).length > 0 && <Value value={data} />}
              </li>
            ))}
          </ol>
          {events.length > shown && <Unfold onClick={() => setShown(shown * 2)}>Show more events</Unfold>}
        </section>
      </div>
    </Section>
  );
}
