import { api } from "../app/api.ts";
import { useTools } from "../app/tool-list.ts";
import type { Kind } from "../editor/definition.ts";
import { DefinitionPage } from "../editor/definition-page.tsx";
import { plural } from "../ui/format.ts";
import { Loaded, Notice } from "../ui/states.tsx";
import { Text } from "../ui/text.tsx";
import { FoldedText } from "../ui/value.tsx";
import { ServerFields } from "./server-fields.tsx";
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

function Standing({ name }: { name: string }) {
  return (
    <Loaded query={useTools()}>
      {({ tools, unavailable }) => {
        const fault = unavailable.find(({ server }) => server === name);
        const own = tools.map((tool) => tool.name).filter((tool) => tool.startsWith(`${name}.`));
        return fault ? (
          <Notice tone="warn">
            <Text>{fault.message}</Text>
          </Notice>
        ) : (
          <Notice tone={own.length > 0 ? "good" : "neutral"}>
            <FoldedText>{`It offers ${plural(own.length, "tool")}${own.length > 0 ? ": " : ""}${own.join(", ")}.`}</FoldedText>
          </Notice>
        );
      }}
    </Loaded>
  );
}
