import { api } from "../app/api.ts";
import type { Kind } from "../editor/definition.ts";
import { DefinitionPage } from "../editor/definition-page.tsx";
import { ServerFields } from "./server-fields.tsx";
import { Standing } from "./server-standing.tsx";
import { SignIns } from "./sign-ins.tsx";

const SERVER: Kind = {
  noun: "MCP server",
  api: api.mcpServers,
  roots: ["mcp-servers", "tools", "runs"],
  list: { to: "/tools", label: "Tools" },
  path: "/mcp-servers/$name",
  nameHint: "Letters, digits, dashes and underscores. With the name crm, its tools are crm.find and so on.",
  deletion: "Agents and workflows that name its tools can no longer call them.",
  blank: {},
  Fields: ServerFields,
};

export default function ServerPage() {
  return (
    <DefinitionPage kind={SERVER}>
      {({ name }, form) => (
        <>
          <Standing name={name} />
          <SignIns where={({ server }) => server === name} />
          {form}
        </>
      )}
    </DefinitionPage>
  );
}
