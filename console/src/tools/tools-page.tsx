import { FileUp, Wrench } from "lucide-react";
import { useState } from "react";
import type { ToolSpec } from "../../../src/core/model/tool.ts";
import { BUILDERS, useHasRole } from "../app/me.ts";
import { useTools, useWatchedTools } from "../app/tool-list.ts";
import { DefinitionRow, NewLink } from "../editor/definition-list.tsx";
import { useMcpServers } from "../editor/queries.ts";
import { Section } from "../editor/section.tsx";
import { textIn } from "../editor/values.ts";
import { Badge } from "../ui/badge.tsx";
import { Button } from "../ui/button.tsx";
import { Input } from "../ui/field.tsx";
import { plural } from "../ui/format.ts";
import { LIST } from "../ui/list.tsx";
import { Page } from "../ui/page.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { ImportDialog } from "./import-dialog.tsx";
import { ToolBadges } from "./tool-badges.tsx";

const ROWS_AT_ONCE = 100;

export default function ToolsPage() {
  const [isImporting, setImporting] = useState(false);
  const actions = useHasRole(BUILDERS) && (
    <>
      <Button icon={FileUp} onClick={() => setImporting(true)}>
        Import OpenAPI
      </Button>
      <NewLink to="/new/mcp-server">MCP server</NewLink>
      <NewLink to="/new/tool" isMain>
        HTTP tool
      </NewLink>
    </>
  );
  return (
    <Page title="Tools" description="What agents and workflows can call." actions={actions}>
      <Servers />
      <Loaded query={useTools()}>
        {({ tools }) =>
          tools.length > 0 ? (
            <ToolList tools={tools} />
          ) : (
            <Empty title="No tools yet" icon={Wrench}>
              Describe an HTTP request, import an OpenAPI document, or connect an MCP server.
            </Empty>
          )
        }
      </Loaded>
      {isImporting && <ImportDialog onClose={() => setImporting(false)} />}
    </Page>
  );
}

function Servers() {
  const { tools, unavailable } = useWatchedTools().data ?? {};
  function standingOf(name: string) {
    const fault = unavailable?.find(({ server }) => server === name);
    if (fault) return fault.is_starting ? <Badge tone="warn">Starting</Badge> : <Badge tone="bad">Unavailable</Badge>;
    const own = tools?.filter((tool) => tool.name.startsWith(`${name}.`));
    return own && <Badge tone="good">{plural(own.length, "tool")}</Badge>;
  }
  return (
    <Loaded query={useMcpServers()}>
      {(servers) =>
        servers.length > 0 && (
          <Section title="MCP servers">
            <ul className={LIST}>
              {servers.map(({ name, source, config }) => (
                <DefinitionRow key={name} to="/mcp-servers/$name" note={textIn(config.url)} {...{ name, source }}>
                  {standingOf(name)}
                </DefinitionRow>
              ))}
            </ul>
          </Section>
        )
      }
    </Loaded>
  );
}

function ToolList({ tools }: { tools: ToolSpec[] }) {
  const [sought, setSought] = useState("");
  const [shown, setShown] = useState(ROWS_AT_ONCE);
  const words = sought.trim().toLowerCase();
  const found = tools.filter(({ name, description }) => `${name} ${description}`.toLowerCase().includes(words));
  const search = (
    <Input
      type="search"
      aria-label="Find a tool"
      placeholder="Find a tool"
      value={sought}
      onChange={({ target }) => setSought(target.value)}
    />
  );
  return (
    <Section title={plural(found.length, "tool")} actions={search}>
      {found.length === 0 ? (
        <Empty title="No tool matches that" />
      ) : (
        <ul className={LIST}>
          {found.slice(0, shown).map((tool) => (
            <DefinitionRow key={tool.name} to="/tools/$name" name={tool.name} note={tool.description}>
              <ToolBadges {...tool} />
            </DefinitionRow>
          ))}
        </ul>
      )}
      {found.length > shown && (
        <Button className="self-center" onClick={() => setShown(shown * 2)}>
          Show more
        </Button>
      )}
    </Section>
  );
}
