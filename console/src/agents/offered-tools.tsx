import { useQuery } from "@tanstack/react-query";
import { Wrench } from "lucide-react";
import { api } from "../app/api.ts";
import { plural } from "../ui/format.ts";
import { LIST } from "../ui/list.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { Text } from "../ui/text.tsx";
import { FoldedText, JsonText } from "../ui/value.tsx";

export function OfferedTools({ agent }: { agent: string }) {
  const query = useQuery({ queryKey: ["agents", "tools", agent], queryFn: () => api.agents.tools(agent) });
  return (
    <Loaded query={query}>
      {({ tools }) =>
        tools.length === 0 ? (
          <Empty title="As it is saved, this agent has no tools" icon={Wrench} />
        ) : (
          <>
            <p className="text-muted">As it is saved, this agent offers its model {plural(tools.length, "tool")}.</p>
            <ul className={LIST}>
              {tools.map(({ name, tool, description, input_schema, grammar }) => (
                <li key={name} className="space-y-1 px-4 py-3">
                  <p>
                    <code className="font-medium">
                      <Text>{name}</Text>
                    </code>
                    {tool !== name && (
                      <span className="text-xs text-muted">
                        {" "}
                        is <Text>{tool}</Text> to rules and people
                      </span>
                    )}
                  </p>
                  <div className="text-muted">
                    <FoldedText>{description}</FoldedText>
                  </div>
                  <details>
                    <summary className="py-1 text-xs text-muted">Schema{grammar && " and grammar"}</summary>
                    <JsonText value={grammar ? { input_schema, grammar } : input_schema} />
                  </details>
                </li>
              ))}
            </ul>
          </>
        )
      }
    </Loaded>
  );
}
