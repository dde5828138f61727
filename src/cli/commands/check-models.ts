import { createModels } from "../../adapters/models/models.js";
import { type Probe, probeModel } from "../../adapters/models/probe.js";
import type { Config } from "../../catalogue/config.js";
import type { Ambient } from "../../core/model/ambient.js";
import type { ModelParams } from "../../core/model/message.js";
import type { Workflow } from "../../features/workflows/contract.js";
import { visibleLine } from "../../lib/text.js";
import { paint, print } from "../output.js";

interface Use {
  model: string;
  params: ModelParams;
  needsTools: boolean;
}

/** Agents come first, since they ask more of a model than a workflow's nodes do. */
export function modelUses({ agents }: Config, workflows: Workflow[]): Use[] {
  const nodes = workflows.flatMap(({ nodes }) =>
    nodes.filter((node) => node.type === "llm" || node.type === "classifier"),
  );
  const usesOf = (user: { model: string; fallback_models: string[]; model_params: ModelParams }, needsTools: boolean) =>
    [user.model, ...user.fallback_models].map((model) => ({ model, params: user.model_params, needsTools }));
  const all = [
    ...Object.values(agents).flatMap((agent) => ("runner" in agent ? [] : usesOf(agent, true))),
    ...nodes.flatMap(({ config }) => usesOf(config, false)),
  ];
  return all.filter(({ model }, index) => all.findIndex((use) => use.model === model) === index);
}

/** One at a time, since a local server may hold only one model. A script or `fake` is not called. */
export async function checkModels({ providers, limits }: Config, uses: Use[], ambient: Ambient): Promise<Probe[]> {
  // The log would only repeat what is printed.
  const quiet = { ...ambient, log: { ...ambient.log, warn() {} } };
  const models = createModels({ providers, env: process.env, ambient: quiet, limits });
  const probes: Probe[] = [];
  for (const { model, params, needsTools } of uses) {
    const name = model.slice(0, model.indexOf(":"));
    if (["scripted", "fake"].includes(providers[name]?.type ?? name)) {
      print(`${visibleLine(model)} is not a real model, and was not called.`);
      continue;
    }
    const probe = await probeModel(models, model, params, needsTools);
    probes.push(probe);
    const success = needsTools ? "called a tool" : "answered";
    print(`${visibleLine(model)} ${probe.ok ? paint("green", success) : paint("red", "does not work")}.`);
    for (const line of probe.problem?.split("\n") ?? []) print(`  ${visibleLine(line)}`);
  }
  return probes;
}
