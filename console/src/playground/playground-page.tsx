import { useNavigate } from "@tanstack/react-router";
import { History as HistoryIcon, MessagesSquare, SquarePen } from "lucide-react";
import { useState } from "react";
import { useSearchState } from "../app/address.ts";
import { api, type Run } from "../app/api.ts";
import { useAgents, useWorkflows } from "../app/lists.ts";
import { STARTERS, useHasRole } from "../app/me.ts";
import { hasEnded } from "../runs/names.ts";
import { Button } from "../ui/button.tsx";
import { Select } from "../ui/field.tsx";
import { Page } from "../ui/page.tsx";
import { usePages } from "../ui/paged.tsx";
import { Empty, ErrorState, Loading } from "../ui/states.tsx";
import { spellHidden, Text } from "../ui/text.tsx";
import { Composer, type Partner } from "./composer.tsx";
import { History } from "./history.tsx";
import { stickToEnd } from "./stick.ts";
import { Turn } from "./turn.tsx";

const TURNS_AT_ONCE = 20;

interface Choice {
  partner: Partner;
  name: string;
  description?: unknown;
}

function partnerOf(agent: string | null | undefined, workflow_id: string | null | undefined): Partner | undefined {
  return agent ? { agent } : workflow_id ? { workflow_id } : undefined;
}

const searchOf = (partner: Partner) => ("agent" in partner ? partner : { workflow: partner.workflow_id });
const keyOf = (partner: Partner) => JSON.stringify(partner);

export default function PlaygroundPage() {
  if (useHasRole(STARTERS)) return <Playground />;
  return (
    <Page title="Playground" width="narrow">
      <Empty title="Your role cannot start runs">An admin can change your role.</Empty>
    </Page>
  );
}

/** All that a chat is comes from the address and the server, so a reload loses none of it. */
function Playground() {
  const [{ agent, workflow, thread }] = useSearchState();
  const navigate = useNavigate();
  const [agents, workflows] = [useAgents(), useWorkflows()];
  const [isHistoryOpen, setHistoryOpen] = useState(false);
  const turns = usePages(
    ["runs", "of-thread", thread],
    (cursor) => api.runs.list({ thread_id: thread, limit: TURNS_AT_ONCE, cursor }),
    Boolean(thread),
  );
  const runs = turns.data?.pages.flatMap((page) => page.runs).toReversed() ?? [];
  const choices: Choice[] = [
    ...(agents.data ?? []).map(({ name, config }) => ({
      partner: { agent: name },
      name,
      description: config.description,
    })),
    ...(workflows.data ?? []).map(({ id, name, description }) => ({ partner: { workflow_id: id }, name, description })),
  ];
  const partner =
    partnerOf(agent, workflow) ?? partnerOf(runs.at(-1)?.agent, runs.at(-1)?.workflow_id) ?? choices[0]?.partner;
  const chosen =
    partner &&
    (choices.find((one) => keyOf(one.partner) === keyOf(partner)) ?? { partner, name: Object.values(partner).join() });
  const go = (to: Partner, thread?: string | null, replace = false) =>
    navigate({ to: "/playground", search: { ...searchOf(to), thread: thread ?? undefined }, replace });
  const needed = [agents, workflows, ...(thread ? [turns] : [])];
  const missing = needed.find(({ data }) => data === undefined);

  const actions = chosen && !missing && (
    <>
      <Picker choices={choices} chosen={chosen} onChoose={go} />
      <Button icon={HistoryIcon} aria-label="Your chats" onClick={() => setHistoryOpen(true)} />
      <Button icon={SquarePen} aria-label="New chat" onClick={() => go(chosen.partner)} />
    </>
  );
  return (
    <Page title="Playground" width="narrow" actions={actions}>
      {isHistoryOpen && <History onClose={() => setHistoryOpen(false)} />}
      {missing && (missing.error ? <ErrorState error={missing.error} onRetry={missing.refetch} /> : <Loading />)}
      {!missing && !chosen && (
        <Empty icon={MessagesSquare} title="There is nobody to chat with">
          Add an agent or a workflow first.
        </Empty>
      )}
      {!missing && chosen && (
        <>
          <div
            key={thread}
            ref={stickToEnd}
            role="log"
            aria-label="Conversation"
            className="flex flex-1 flex-col gap-6"
          >
            {turns.hasNextPage && (
              <Button busy={turns.isFetchingNextPage} onClick={() => turns.fetchNextPage()}>
                Show earlier messages
              </Button>
            )}
            {runs.map((run) => (
              <Turn key={run.id} run={run} />
            ))}
            {runs.length === 0 && <Opening chosen={chosen} isLost={Boolean(thread)} />}
          </div>
          <Composer
            key={`composer ${thread ?? keyOf(chosen.partner)}`}
            partner={chosen.partner}
            thread_id={thread}
            open={runs.find((run) => !hasEnded(run))}
            onStarted={(run: Run) => thread || go(chosen.partner, run.thread_id, true)}
          />
        </>
      )}
    </Page>
  );
}

function Picker({ choices, chosen, onChoose }: { choices: Choice[]; chosen: Choice; onChoose(to: Partner): void }) {
  const all = choices.includes(chosen) ? choices : [...choices, chosen];
  const groups = Object.entries({ Agents: "agent", Workflows: "workflow_id" })
    .map(([label, key]) => ({ label, members: all.filter(({ partner }) => key in partner) }))
    .filter(({ members }) => members.length > 0);
  return (
    <div className="w-52">
      <Select
        aria-label="Chat with"
        value={keyOf(chosen.partner)}
        onChange={({ target }) => onChoose(JSON.parse(target.value))}
      >
        {groups.map(({ label, members }) => (
          <optgroup key={label} label={label}>
            {members.map(({ partner, name }) => (
              <option key={keyOf(partner)} value={keyOf(partner)}>
                {spellHidden(name)}
              </option>
            ))}
          </optgroup>
        ))}
      </Select>
    </div>
  );
}

function Opening({ chosen: { name, description }, isLost }: { chosen: Choice; isLost: boolean }) {
  if (isLost) return <Empty title="There is no such chat">Check the address, or start a new chat.</Empty>;
  return (
    <div className="m-auto flex max-w-sm flex-col items-center gap-1 py-10 text-center">
      <MessagesSquare className="mb-2 size-10 rounded-full bg-sunken p-2.5 text-muted" />
      <p className="text-base font-medium">
        <Text>{`Chat with ${name}`}</Text>
      </p>
      {typeof description === "string" && <Text>{description}</Text>}
      <p className="text-muted">These are real runs: tools are called, and the policy applies.</p>
    </div>
  );
}
