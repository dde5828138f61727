import { Link } from "@tanstack/react-router";
import { MessagesSquare } from "lucide-react";
import { Fragment } from "react";
import { useParam, useSearchState } from "../app/address.ts";
import { api } from "../app/api.ts";
import { BUILDERS, STARTERS, useHasRole } from "../app/me.ts";
import type { Kind } from "../editor/definition.ts";
import { DefinitionPage } from "../editor/definition-page.tsx";
import { buttonClass } from "../ui/button.tsx";
import type { Option } from "../ui/filters.tsx";
import { Segments } from "../ui/segments.tsx";
import { AgentFields } from "./agent-fields.tsx";
import { agentToStore, runnerOf } from "./config.ts";
import { DebugPanel } from "./debug-panel.tsx";
import { OfferedTools } from "./offered-tools.tsx";

const AGENT: Kind = {
  noun: "agent",
  api: api.agents,
  roots: ["agents"],
  list: { to: "/agents", label: "Agents" },
  path: "/agents/$name",
  nameHint: "Letters, digits, dashes and underscores. Rules and workflows use it, so it cannot change later.",
  deletion: "Runs that have begun go on. Workflows and agents that name it will fail until they are changed.",
  blank: {},
  Fields: AgentFields,
  toStore: agentToStore,
};

const VIEWS: Option[] = [
  ["", "Definition"],
  ["tools", "What the model gets"],
];

export default function AgentPage() {
  const agent = useParam("name");
  const [{ view }, change] = useSearchState();
  const canDebug = useHasRole(BUILDERS);
  const actions = useHasRole(STARTERS) && (
    <Link to="/playground" search={{ agent }} className={buttonClass()}>
      <MessagesSquare className="size-4" />
      Try it
    </Link>
  );
  return (
    <DefinitionPage kind={AGENT} actions={actions}>
      {({ name, config }, form) => {
        const views: Option[] = canDebug && runnerOf(config) ? [...VIEWS, ["debug", "Debug"]] : VIEWS;
        const [shown = ""] = views.find(([one]) => one === view) ?? [];
        // The form and the panel are only hidden, so that going between them loses nothing.
        return (
          <Fragment key={name}>
            <div className="self-start">
              <Segments label="View" options={views} value={shown} onChange={(view) => change({ view })} />
            </div>
            <div hidden={shown !== ""}>{form}</div>
            {shown === "tools" && <OfferedTools agent={name} />}
            {views !== VIEWS && (
              <div hidden={shown !== "debug"}>
                <DebugPanel agent={name} />
              </div>
            )}
          </Fragment>
        );
      }}
    </DefinitionPage>
  );
}
