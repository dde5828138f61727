import type { Operation } from "../operation.js";
import { definitionOperations, listOperation } from "../operations/definitions.js";
import { getPolicy, setPolicy } from "../operations/definitions-policy.js";
import { importTools, listAgentTools } from "../operations/definitions-tools.js";
import { secretOperations } from "../operations/secrets.js";
import type { DEFINITION_ROUTES } from "../routes/definitions.js";

const agents = definitionOperations("agent");
const tools = definitionOperations("tool");
const providers = definitionOperations("provider");
const mcpServers = definitionOperations("mcp_server");
const secrets = secretOperations("workspace");
const mySecrets = secretOperations("member");

export const DEFINITION_OPERATIONS = {
  "agents.create": agents.create,
  "agents.list": listOperation("agent", "agents"),
  "agents.get": agents.get,
  "agents.replace": agents.replace,
  "agents.update": agents.update,
  "agents.delete": agents.delete,
  "agents.tools": listAgentTools,
  "tools.create": tools.create,
  "tools.import": importTools,
  "tools.get": tools.get,
  "tools.replace": tools.replace,
  "tools.update": tools.update,
  "tools.delete": tools.delete,
  "providers.create": providers.create,
  "providers.list": listOperation("provider", "providers"),
  "providers.get": providers.get,
  "providers.replace": providers.replace,
  "providers.update": providers.update,
  "providers.delete": providers.delete,
  "mcpServers.create": mcpServers.create,
  "mcpServers.list": listOperation("mcp_server", "mcp_servers"),
  "mcpServers.get": mcpServers.get,
  "mcpServers.replace": mcpServers.replace,
  "mcpServers.update": mcpServers.update,
  "mcpServers.delete": mcpServers.delete,
  "secrets.create": secrets.create,
  "secrets.list": secrets.list,
  "secrets.set": secrets.set,
  "secrets.delete": secrets.delete,
  "mySecrets.create": mySecrets.create,
  "mySecrets.list": mySecrets.list,
  "mySecrets.set": mySecrets.set,
  "mySecrets.delete": mySecrets.delete,
  "policy.get": getPolicy,
  "policy.set": setPolicy,
} satisfies Record<keyof typeof DEFINITION_ROUTES, Operation>;
