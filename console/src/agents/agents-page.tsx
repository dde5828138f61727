import { Bot } from "lucide-react";
import { useAgents } from "../app/lists.ts";
import { DefinitionRow, NewLink } from "../editor/definition-list.tsx";
import { textIn } from "../editor/values.ts";
import { Badge } from "../ui/badge.tsx";
import { LIST } from "../ui/list.tsx";
import { Page } from "../ui/page.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { spellHidden } from "../ui/text.tsx";
import { runnerOf } from "./config.ts";

export default function AgentsPage() {
  const actions = (
    <NewLink to="/new/agent" isMain>
      New agent
    </NewLink>
  );
  return (
    <Page title="Agents" actions={actions}>
      <Loaded query={useAgents()}>
        {(agents) =>
          agents.length === 0 ? (
            <Empty title="No agents yet" icon={Bot}>
              An agent is a model with instructions and tools, or a loop of your own in a plugin.
            </Empty>
          ) : (
            <ul className={LIST}>
              {agents.map(({ name, source, config }) => (
                <DefinitionRow key={name} to="/agents/$name" note={textIn(config.description)} {...{ name, source }}>
                  <span className="max-w-56 truncate text-xs text-muted">
                    {spellHidden(runnerOf(config) || textIn(config.model))}
                  </span>
                  {config.tool_mode === "code" && <Badge tone="accent">Code mode</Badge>}
                </DefinitionRow>
              ))}
            </ul>
          )
        }
      </Loaded>
    </Page>
  );
}
