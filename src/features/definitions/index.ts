import { feature, group } from "../../api/feature.js";
import { importTools, previewImport } from "./import.js";
import { definitionOperations } from "./operations.js";
import { testProvider } from "./providers.js";
import { listAgentTools, listTools } from "./tools.js";

export { authorizeWorkflow } from "./rights.js";

// The list of tools also has those that no definition names.
const { list: _stored, create, ...ofOneTool } = definitionOperations("tool", "/v1/tools");

export const definitionsFeature = feature({
  operations: {
    ...group("agents", { ...definitionOperations("agent", "/v1/agents"), tools: listAgentTools }),
    ...group("tools", { list: listTools, create, import: importTools, previewImport, ...ofOneTool }),
    ...group("providers", { ...definitionOperations("provider", "/v1/providers"), test: testProvider }),
    ...group("mcpServers", definitionOperations("mcp_server", "/v1/mcp-servers")),
  },
});
