import { z } from "zod";
import type { Examination } from "../../../core/model/examination.js";
import type { Tool, ToolSpec } from "../../../core/model/tool.js";
import { messageOf } from "../../../lib/errors.js";
import { isJsonObject, type Json } from "../../../lib/json.js";
import { formatProblem, type Problem, quote, suggest } from "../../../lib/problems.js";
import { jsonObjectSchema, jsonSchema } from "../../../lib/schemas.js";
import { compileTool, type ToolData } from "../compile.js";
import { withHooks } from "../hooks.js";
import type { McpServerConfig } from "../tool-config.js";
import { inOurDialect, withoutFormats } from "./dialects.js";
import { type FileHooks, fileHooksOf, withFileHooks } from "./filesystem.js";
import type { SourceOptions } from "./link.js";
import { bigIntegerProblem, type sender } from "./send.js";

const listedToolSchema = z.object({
  name: z.string().min(1),
  description: z.string().catch(""),
  inputSchema: jsonSchema.optional(),
  annotations: jsonObjectSchema.catch({}),
  execution: jsonObjectSchema.catch({}),
});
type ListedTool = z.output<typeof listedToolSchema>;

export interface ReadTools {
  tools: Map<string, Tool>;
  faults: string[];
  leftOut: Examination["left_out"];
}

const needsTask = ({ execution }: ListedTool) => execution.taskSupport === "required";

/** Turns a server's lists into tools. `faults` are overrides that would have no effect. */
export function listingReader(
  server: string,
  config: McpServerConfig,
  { ambient, preview, destination }: SourceOptions,
  { send, refresh }: { send: ReturnType<typeof sender> } & Pick<Tool, "refresh">,
) {
  const overrides = new Map(Object.entries(config.tools));
  // An override for a tool that the server has since withdrawn is no mistake.
  const everListed = new Set<string>();

  function toolOf(listed: ListedTool): Tool {
    const override = overrides.get(listed.name) ?? {};
    const theirs = listed.inputSchema ?? {};
    const input_schema = override.input_schema ?? (isJsonObject(theirs) && inOurDialect(theirs));
    if (!input_schema) throw new Error("Its input schema is not an object");
    const hinted = config.trust_annotations ? hintsOf(listed) : {};
    const side_effect = override.side_effect ?? hinted.side_effect;
    const { spec: checked, validate } = compileTool({
      ...override,
      name: `${server}.${listed.name}`,
      description: override.description ?? ambient.redact(listed.description),
      input_schema: override.input_schema ?? withoutFormats(input_schema),
      side_effect,
      risk_level: override.risk_level ?? (side_effect === "read" ? undefined : hinted.risk_level),
    });
    const spec = { ...checked, input_schema: { ...input_schema, type: "object" } };
    const callee = { name: listed.name, inputSchema: theirs, needsTask: needsTask(listed) };
    return {
      spec,
      asks: true,
      destination,
      refresh,
      async validate(args) {
        const validation = await validate(args);
        const problem = validation.ok && bigIntegerProblem(args);
        return problem ? { ok: false, problem } : validation;
      },
      ...(preview && { preview: async () => preview }),
      send: (args, context) => send(callee, spec, args, context),
    };
  }

  function hooked(tool: Tool, name: string, files: FileHooks<Json, Json> | undefined): Tool {
    const override = overrides.get(name) ?? {};
    const isCalledWrite = (other: string) => overrides.get(other)?.side_effect === "write";
    const nameOf = (other: string) => (everListed.has(other) ? `${server}.${other}` : other);
    // The built-in hooks all rest on what their own `before` reads.
    const isBuiltIn = files && !override.before && tool.spec.side_effect === "write";
    return withHooks(isBuiltIn ? withFileHooks(tool, server, files, isCalledWrite) : tool, override, { nameOf });
  }

  return (entries: Json[], runsTasks = false): ReadTools => {
    const fileHooks = fileHooksOf(entries);
    const leftOut: ReadTools["leftOut"] = [];
    const tools = new Map<string, Tool>();
    const faults: string[] = [];
    const fault = (path: Problem["path"], message: string) =>
      faults.push(formatProblem({ path: ["mcp_servers", server, "tools", ...path], message }));
    function leaveOut(tool: string | undefined, why: string): void {
      const cause = ambient.redact(why);
      leftOut.push({ tool: tool ?? null, reason: cause });
      ambient.log.warn({ server, tool, cause }, "Left out an MCP tool that cannot be used");
    }

    for (const entry of entries) {
      const { data: listed } = listedToolSchema.safeParse(entry);
      if (!listed) {
        leaveOut(undefined, "It has no name.");
        continue;
      }
      everListed.add(listed.name);
      if (needsTask(listed) && !runsTasks) {
        leaveOut(listed.name, "It runs only as a task, and this connection has no tasks.");
        continue;
      }
      try {
        const tool = hooked(toolOf(listed), listed.name, fileHooks.get(listed.name));
        tools.set(tool.spec.name, tool);
        for (const message of unknownKeyFields(tool.spec)) fault([listed.name, "target_key_fields"], message);
      } catch (error) {
        if (overrides.get(listed.name)?.input_schema) fault([listed.name, "input_schema"], messageOf(error));
        else
          leaveOut(
            listed.name,
            `${messageOf(error).replace(/(?<![.?])$/, ".")} Give it an input_schema under the server's "tools".`,
          );
      }
    }
    for (const name of overrides.keys()) {
      if (!everListed.has(name)) fault([name], `the server has no such tool. ${suggest(name, everListed)}`);
    }
    return { tools, faults, leftOut };
  };
}

/** A hint never lowers a write's risk, and `idempotentHint` is no promise that our key is honoured. */
function hintsOf({ annotations }: ListedTool): Pick<ToolData, "side_effect" | "risk_level"> {
  if (annotations.readOnlyHint === true) return { side_effect: "read" };
  // The protocol's default is true.
  return annotations.destructiveHint === false ? {} : { risk_level: "R3" };
}

function unknownKeyFields({ input_schema, target_key_fields }: ToolSpec): string[] {
  const branches = [input_schema, input_schema.allOf, input_schema.anyOf, input_schema.oneOf].flat();
  const known = branches.flatMap((branch) => (isJsonObject(branch) ? Object.keys(branch.properties ?? {}) : []));
  return target_key_fields
    .filter((field) => !known.includes(field))
    .map((field) => `the tool has no argument ${quote(field)}. ${suggest(field, known)}`);
}
