import { Link } from "@tanstack/react-router";
import { useParam } from "../app/address.ts";
import { api } from "../app/api.ts";
import { useTools } from "../app/tool-list.ts";
import type { Kind } from "../editor/definition.ts";
import { DefinitionPage, ReadOnly } from "../editor/definition-page.tsx";
import { useMcpServers } from "../editor/queries.ts";
import { BackLink } from "../ui/back-link.tsx";
import { Page } from "../ui/page.tsx";
import { Empty, Loaded, Loading, Notice } from "../ui/states.tsx";
import { spellHidden } from "../ui/text.tsx";
import { HttpFields, toolToStore } from "./http-fields.tsx";
import { TryTool } from "./try-tool.tsx";

const TOOL: Kind = {
  noun: "HTTP tool",
  api: api.tools,
  roots: ["tools"],
  list: { to: "/tools", label: "Tools" },
  path: "/tools/$name",
  nameHint: "Letters, digits, dots, dashes and underscores. Rules and agents use it, so it cannot change later.",
  deletion: "Agents and workflows that name it can no longer call it.",
  blank: { method: "POST" },
  Fields: HttpFields,
  toStore: toolToStore,
};

export default function ToolPage() {
  const name = useParam("name");
  const servers = useMcpServers();
  if (name.includes(".") && servers.isPending) return <Loading />;
  const server = servers.data?.find((one) => name.startsWith(`${one.name}.`));
  return server ? (
    <ServersTool name={name} server={server.name} />
  ) : (
    <DefinitionPage kind={TOOL} actions={<TryTool name={name} />} />
  );
}

/** It has no definition of its own. */
function ServersTool({ name, server }: { name: string; server: string }) {
  const above = <BackLink to="/tools">← Tools</BackLink>;
  return (
    <Page title={spellHidden(name)} above={above} actions={<TryTool name={name} />} width="narrow">
      <Notice>
        This comes from the MCP server{" "}
        <Link to="/mcp-servers/$name" params={{ name: server }} className="link">
          {server}
        </Link>
        .
      </Notice>
      <Loaded query={useTools()}>
        {({ tools }) => {
          const spec = tools.find((tool) => tool.name === name);
          return spec ? <ReadOnly config={spec} /> : <Empty title="The server does not offer it now" />;
        }}
      </Loaded>
    </Page>
  );
}
