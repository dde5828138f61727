import { useMutation } from "@tanstack/react-query";
import { RefreshCw } from "lucide-react";
import { api } from "../app/api.ts";
import { BUILDERS, useHasRole } from "../app/me.ts";
import { useWatchedTools } from "../app/tool-list.ts";
import { Button } from "../ui/button.tsx";
import { plural } from "../ui/format.ts";
import { ErrorState, Loaded, Notice } from "../ui/states.tsx";
import { Text } from "../ui/text.tsx";
import { FoldedText } from "../ui/value.tsx";

const TRANSPORTS = { stdio: "stdio", http: "streamable HTTP", sse: "HTTP+SSE" };

/** Whether an MCP server answers, and what it offers. */
export function Standing({ name }: { name: string }) {
  const query = useWatchedTools();
  const mayTest = useHasRole(BUILDERS);
  const test = useMutation({ mutationFn: () => api.mcpServers.test(name), onSettled: () => query.refetch() });
  return (
    <Loaded query={query}>
      {({ tools, unavailable }) => {
        const fault = unavailable.find(({ server }) => server === name)?.message;
        const own = tools.map((tool) => tool.name).filter((tool) => tool.startsWith(`${name}.`));
        const found = fault ? undefined : test.data;
        return (
          <div className="flex flex-col gap-2" aria-live="polite">
            {fault ? (
              <Notice tone="warn">
                <Text>{fault}</Text>
              </Notice>
            ) : (
              <Notice tone={own.length > 0 ? "good" : "neutral"}>
                <FoldedText>{`It offers ${plural(own.length, "tool")}${own.length > 0 ? ": " : ""}${own.join(", ")}.`}</FoldedText>
              </Notice>
            )}
            {found?.left_out.map(({ tool, reason }) => (
              <Notice key={tool} tone="warn">
                <Text>{`${tool ?? "A tool"} is left out. ${reason}`}</Text>
              </Notice>
            ))}
            <ErrorState error={test.error} />
            {mayTest && (
              <div className="flex flex-wrap items-center gap-x-3 gap-y-1">
                <Button icon={RefreshCw} busy={test.isPending} onClick={() => test.mutate()}>
                  Test and refresh
                </Button>
                <span className="text-muted">
                  {test.data?.ok === false && "The last test failed."}
                  {found?.transport && (
                    <Text>{`It answered over ${TRANSPORTS[found.transport]}, in the revision ${found.protocol_version}.`}</Text>
                  )}
                </span>
              </div>
            )}
          </div>
        );
      }}
    </Loaded>
  );
}
