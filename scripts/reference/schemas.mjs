// The pages that describe files: the config, a policy, a workflow and a plugin's manifest.

import { manifestSchema } from "../../dist/adapters/plugins/manifest.js";
import { toolOverrideSchema } from "../../dist/adapters/tools/tool-config.js";
import { agentDefinitionSchema } from "../../dist/catalogue/agent-config.js";
import { runnerAgentSchema } from "../../dist/catalogue/runner-agent.js";
import { STORED_SCHEMAS } from "../../dist/catalogue/stored-definitions.js";
import { configSchema } from "../../dist/config.js";
import { budgetSchema } from "../../dist/core/model/budget.js";
import { grantTermsSchema } from "../../dist/core/model/grant.js";
import { policySchema } from "../../dist/core/model/rules.js";
import { workflowJsonSchema } from "../../dist/features/workflows/definition/sources.js";
import { jsonSchemaOf, keysOf, keyTable } from "./keys.mjs";
import { code, codes, prose } from "./markdown.mjs";

const AGENT = jsonSchemaOf(agentDefinitionSchema);
const TIGHTENERS = { policy: "[policy](policy.md)", budget: "[budget](policy.md#budget)" };

const section = (title, guide, ...blocks) => [`## ${title}`, `See [the guide](../${guide}).`, ...blocks];

/** The kinds of an object that are told apart by `type`. A key that all of them share is listed once. */
function variants({ oneOf }) {
  const isAlike = (key) => oneOf.every((one) => key in one.properties);
  const shared = keysOf(oneOf[0]).filter((key) => key !== "type" && isAlike(key));
  const differs = (one, key) => one.properties[key].description !== oneOf[0].properties[key].description;
  const own = oneOf.flatMap((one) => [
    `With ${code("type")} ${codes(one.properties.type.enum ?? [one.properties.type.const], " or ")}:`,
    keyTable(one, { without: ["type", ...shared.filter((key) => !differs(one, key))] }),
  ]);
  const others = keysOf(oneOf[0]).filter((key) => !shared.includes(key));
  return shared.length > 0 ? [keyTable(oneOf[0], { without: others }), ...own] : own;
}

export function configPage() {
  const config = jsonSchemaOf(configSchema);
  const { providers, tools, mcp_servers, roundtables, gateway, channels, telemetry, limits } = config.properties;
  const override = jsonSchemaOf(toolOverrideSchema);
  const http = jsonSchemaOf(STORED_SCHEMAS.tool);
  const types = {
    providers: "map of [provider](#provider)",
    tools: "list of [tool](#tool)",
    mcp_servers: "map of [MCP server](#mcp-server)",
    agents: "map of [agent](#agent) or [runner agent](plugins.md#runner-agent)",
    plugins: "list of paths",
    workflows: "[workflows](workflows.md)",
    roundtables: "map of [roundtable](#roundtable)",
    policy: TIGHTENERS.policy,
    gateway: "[gateway](#gateway)",
    telemetry: "[telemetry](#telemetry)",
    channels: "map of [channel](#channel)",
    limits: "[limits](#limits)",
  };
  return [
    "# Config reference",
    "The keys of [the config file](../config.md). The name of a provider, server, agent, roundtable or channel has 1 to 64 letters, digits, dashes or underscores.",
    keyTable(config, { types }),
    ...section("Agent", "agents.md", keyTable(AGENT, { types: TIGHTENERS })),
    ...section("Provider", "agents.md#models", ...variants(providers.additionalProperties)),
    ...section("Tool", "tools.md", keyTable(tools.items, { types: { needs_approval: "boolean or function" } })),
    ...section(
      "MCP server",
      "mcp.md",
      keyTable(mcp_servers.additionalProperties, { types: { tools: "map of override" } }),
      `An override takes these keys of a [tool](#tool): ${codes(keysOf(override))}.`,
    ),
    ...section(
      "HTTP tool",
      "http-tools.md",
      keyTable(http, { without: keysOf(override), types: { method: "text" } }),
      `It is stored through the API, and also takes these keys of a [tool](#tool): ${codes(keysOf(http).filter((key) => key in override.properties))}.`,
    ),
    ...section("Roundtable", "roundtables.md", keyTable(roundtables.additionalProperties)),
    ...section("Gateway", "gateway.md", keyTable(gateway)),
    ...section("Channel", "notifications.md", ...variants(channels.additionalProperties)),
    ...section("Telemetry", "telemetry.md", keyTable(telemetry)),
    "## Limits",
    "Sizes are given in bytes, and shown here in MiB.",
    keyTable(limits),
  ];
}

export function policyPage() {
  const policy = jsonSchemaOf(policySchema);
  return [
    "# Policy reference",
    "The keys of a [policy](../policy.md). The defaults are the workspace's: an agent's or a run's policy changes only what it names.",
    keyTable(policy, { types: { rules: "list of [rule](#rule)" } }),
    ...section("Rule", "policy.md#rules", keyTable(policy.properties.rules.items)),
    ...section("Grant", "policy.md#grants", keyTable(jsonSchemaOf(grantTermsSchema))),
    ...section("Budget", "policy.md#budgets", keyTable(jsonSchemaOf(budgetSchema))),
  ];
}

function nodeSection({ description, properties: { type, config } }) {
  // A key that a node takes from the agent's schema has that description, or none.
  const isInherited = (key) =>
    key in AGENT.properties &&
    [undefined, AGENT.properties[key].description].includes(config.properties[key].description);
  const inherited = keysOf(config).filter(isInherited);
  return [
    `### ${code(type.const)}`,
    prose(description),
    keysOf(config).length > inherited.length && keyTable(config, { without: inherited }),
    inherited.length > 0 && `It also takes these keys of an [agent](config.md#agent): ${codes(inherited)}.`,
  ].filter(Boolean);
}

export function workflowPage() {
  const workflow = workflowJsonSchema();
  const nodes = workflow.properties.nodes.items.oneOf;
  return [
    "# Workflow reference",
    "The keys of a [workflow](../workflows.md), and of each type of node. `GET /v1/workflow-schema` gives the same as JSON Schema.",
    keyTable(workflow, { types: { nodes: "list of [node](#nodes)" } }),
    "## Nodes",
    "A node has a `type` from the list below, a `config` with that type's keys, and these:",
    keyTable(nodes[0], { without: ["type", "config"] }),
    "In a `config`, some values are an [expression or a template](../workflows.md#expressions-and-templates), and some are the id of a node.",
    ...nodes.flatMap(nodeSection),
  ];
}

export function pluginPage() {
  const manifest = jsonSchemaOf(manifestSchema);
  const runner = manifest.properties.runners.items;
  const { permissions, config_schema } = manifestSchema.shape.runners.element.shape;
  // These take any letter case, so their JSON Schema is plain text.
  const types = {
    runners: "list of [runner](#runner)",
    config_schema: "list of [setting](#setting)",
    permissions: `list of ${codes(permissions.unwrap().element.out.options)}`,
    type: codes(config_schema.unwrap().element.shape.type.out.options),
    options: "list",
  };
  return [
    "# Plugin reference",
    "The keys of a [plugin's](../plugins.md) `plugin.yaml`.",
    keyTable(manifest, { types }),
    "## Runner",
    keyTable(runner, { types }),
    "## Setting",
    keyTable(runner.properties.config_schema.items, { types }),
    "## Runner agent",
    "An agent whose loop is a runner has these keys in place of the usual ones.",
    keyTable(jsonSchemaOf(runnerAgentSchema), { types: TIGHTENERS }),
  ];
}
