import { z } from "zod";
import { probeModel } from "../../adapters/models/probe.js";
import { BUILDERS, operation } from "../../api/operation.js";
import { notFound } from "../../catalogue/pins.js";

export const testProvider = operation("POST", "/v1/providers/{id}/test", {
  summary: "Ask one of a provider's models for a small tool call",
  uses: ["catalogue"],
  roles: BUILDERS,
  waits: true,
  input: z.strictObject({ model: z.string().trim().min(1).max(500).describe("Its name at the provider.") }),
  output: z.object({
    model: z.string().describe("Written as provider:model."),
    ok: z.boolean(),
    problem: z.string().nullable().describe("What went wrong, if anything did."),
  }),
  async handle({ catalogue, id }, { model }) {
    const names = await catalogue.providerNames();
    if (!names.includes(id)) throw notFound("provider", id, names);
    return probeModel(catalogue.models, model.startsWith(`${id}:`) ? model : `${id}:${model}`);
  },
});
