import { z } from "zod";
import { isOwnReference, sharedReference } from "../adapters/credentials.js";
import { usualUrlOf } from "../adapters/models/providers.js";
import { referencesIn } from "../adapters/tools/http/template.js";
import type { Entity } from "../core/model/entity.js";
import type { WorkspaceReader } from "../core/model/reader.js";
import { hasEnded, runStatusSchema } from "../core/model/run.js";
import { pagesOf } from "../lib/clock.js";
import { isJsonObject, type Json, type JsonObject } from "../lib/json.js";
import { oncePer } from "../lib/once-per.js";
import { stringsIn } from "../lib/problems.js";
import type { BaseConfig } from "./config.js";
import type { EntityCache } from "./entity-cache.js";
import { namesRunner, type RunnerAgent, runnerAgentSchema, settingsOf } from "./runner-agent.js";
import { type DefinitionKind, STORED_SCHEMAS } from "./stored-definitions.js";

/** The entity that says where a secret may go. Its id is the reference without `secret://`. */
export const SECRET_ORIGINS = "secret_origins";

/** A secret, and an origin that a definition sends it to. A runner's id counts as an origin. */
export interface SecretUse {
  reference: string;
  origin: string;
  /** The request is made without the secret if it may not go there. */
  is_optional?: true;
}

/** Someone's word that a secret may go to an origin. */
export interface Agreement {
  origin: string;
  /** A member's id, or null for an admin. */
  by: string | null;
}

/**
 * It is written with the first definition or value of its name, and is never removed. So a secret that has none was
 * stored by a release that kept no origins, and so was every definition that names it.
 */
export interface SecretOrigins {
  agreements: Agreement[];
  /** Who set the value of a workspace's secret: a builder's id, or null for an admin. Absent if that is not known. */
  set_by?: string | null | undefined;
}

export const originsIdOf = (reference: string) => reference.slice("secret://".length);

/**
 * Where a workspace's secret may go, or else the own secret of `owner`. A builder's word counts only for a value that
 * they set, so nothing is gained by naming a secret before it exists, or by replacing it for a while.
 */
export function agreedOrigins({ agreements, set_by }: SecretOrigins, owner?: string): string[] {
  const counts = ({ by }: Agreement) => (owner === undefined ? by === null || by === set_by : by === owner);
  return [...new Set(agreements.filter(counts).map(({ origin }) => origin))];
}

export function withAgreements(record: SecretOrigins, origins: readonly string[], by: string | null): SecretOrigins {
  const known = new Set(record.agreements.filter((one) => one.by === by).map(({ origin }) => origin));
  const added = [...new Set(origins)].filter((origin) => !known.has(origin)).map((origin) => ({ origin, by }));
  return added.length === 0 ? record : { ...record, agreements: [...record.agreements, ...added] };
}

export function notAgreed({ reference, origin }: Pick<SecretUse, "reference" | "origin">): string {
  const id = originsIdOf(reference);
  const [who, path] = isOwnReference(reference)
    ? ["Its member can agree to that", `me/secrets/${id.slice("me/".length)}`]
    : ["An admin, or whoever set it, can allow that", `secrets/${id}`];
  const request = `PATCH /v1/${path} {"add_origins": ["${origin}"]}`;
  return `${reference} may not go to ${origin}. ${who} in the console's settings, or with ${request}.`;
}

const RUNNER_ORIGIN = /^plugin:[\w-]+\/[\w-]+\/[\w-]+$/;

const isOrigin = (text: string) => /^https?:\/\/[^\s/?#@*\\]+\/?$/i.test(text) && URL.canParse(text);

export const originSchema = z
  .string()
  .trim()
  .max(300)
  .refine(
    (text) => isOrigin(text) || RUNNER_ORIGIN.test(text),
    'expected an origin with no path, such as "https://api.example.com", or a runner\'s id',
  )
  .overwrite((text) => (isOrigin(text) ? new URL(text).origin : text));

const NAME_OF_A_HOST = /host|server|endpoint|domain|address|url|uri/i;

/** A definition that sends a secret has passed a check that no placeholder is in its URL's origin. */
function sentTo(url: Json | undefined, templates: Json | undefined): SecretUse[] {
  const references = referencesIn(templates);
  const filled = String(url).replaceAll(/\{\{[^{}]*\}\}/g, "0");
  if (references.length === 0 || !URL.canParse(filled)) return [];
  const { origin } = new URL(filled);
  return references.map((reference) => ({ reference, origin }));
}

/** A server's tools are listed with the workspace's secret that has the name of the members' own. */
function usesOfServer(url: string | undefined, headers: Json | undefined): SecretUse[] {
  const uses = sentTo(url, headers);
  const own = uses.filter(({ reference }) => isOwnReference(reference));
  return uses.concat(own.map((use) => ({ ...use, reference: sharedReference(use.reference), is_optional: true })));
}

/** A runner may send a secret to any address among its settings, so each of those counts, beside the runner itself. */
export function originsOfRunner(id: string, settings: JsonObject): string[] {
  const addresses = stringsIn(settings, []).flatMap(([path, given]) => {
    const text = given.trim();
    if (text.startsWith("secret://")) return [];
    const hasScheme = /^([a-z][\w+.-]*:\/\/|https?:)/i.test(text);
    const isHost = !hasScheme && path.some((step) => NAME_OF_A_HOST.test(String(step))) && /[.:]/.test(text);
    const url = isHost ? `https://${text}` : text;
    if (!(hasScheme || isHost) || !URL.canParse(url) || path[0] === "mcp-resources") return [];
    const { protocol, host, origin } = new URL(url);
    return /^https?:$/.test(protocol) ? origin : host ? `https://${host.toLowerCase()}` : [];
  });
  return [...new Set([id, ...addresses])];
}

function usesOfRunner(id: string, settings: JsonObject): SecretUse[] {
  const references = Object.values(settings).flatMap((value) =>
    referencesIn(value)[0] === value ? String(value) : [],
  );
  return references.flatMap((reference) => originsOfRunner(id, settings).map((origin) => ({ reference, origin })));
}

const usesOfAgent = (agent: RunnerAgent) => usesOfRunner(agent.runner.id, settingsOf(agent));

/** All that the catalogue knows of a workflow. */
export type Workflow = { nodes: readonly { type: string; config: object }[] };

export function usesOfWorkflow({ nodes }: Workflow): SecretUse[] {
  const usesOfNode = ({ url, headers }: { url?: Json; headers?: Json }) => sentTo(url, headers);
  return nodes.flatMap(({ type, config }) => (type === "webhook_out" ? usesOfNode(config) : []));
}

/** `config` is as it was sent, and has passed its checks. */
export function usesOf(kind: DefinitionKind, config: JsonObject): SecretUse[] {
  switch (kind) {
    case "tool":
      return sentTo(config.url, [config.url, config.query, config.headers, config.body] as Json);
    case "mcp_server":
      return usesOfServer(String(config.url), [config.headers, config.oauth] as Json);
    case "provider": {
      const { type, base_url, api_key = "", headers } = STORED_SCHEMAS.provider.parse(config);
      return sentTo(base_url ?? usualUrlOf(type), [api_key, headers]);
    }
    case "agent":
      return namesRunner(config) ? usesOfAgent(runnerAgentSchema.parse(config)) : [];
  }
}

export function usesOfConfig({ mcp_servers, agents }: BaseConfig, workflows: Record<string, Workflow>): SecretUse[] {
  return [
    ...Object.values(mcp_servers).flatMap(({ url, headers, oauth }) => usesOfServer(url, [headers, oauth] as Json)),
    ...Object.values(workflows).flatMap(usesOfWorkflow),
    ...Object.values(agents).flatMap((agent) => ("runner" in agent ? usesOfAgent(agent) : [])),
  ];
}

const usesOfEntity = oncePer(({ kind, body }: Entity) =>
  kind === "workflow"
    ? usesOfWorkflow((body as { executable: Workflow }).executable)
    : usesOf(kind as DefinitionKind, body as JsonObject),
);

export async function storedUses(entities: EntityCache): Promise<SecretUse[]> {
  const kinds = await Promise.all([...Object.keys(STORED_SCHEMAS), "workflow"].map((kind) => entities.all(kind)));
  return kinds.flatMap((stored) => [...stored.values()].flatMap(usesOfEntity));
}

/** A run keeps the workflows and the runners' settings that it began with, whatever has been saved since. */
export async function usesOfOpenRuns(reader: WorkspaceReader): Promise<SecretUse[]> {
  const hashes = new Set<string>();
  for (const status of runStatusSchema.options.filter((status) => !hasEnded({ status }))) {
    for await (const runs of pagesOf((page) => reader.runs({ status, parent_id: null }, { ...page, longest: 0 })))
      for (const { definition } of runs) hashes.add(definition);
  }
  return (await Promise.all([...hashes].map((hash) => reader.definition(hash)))).flatMap(usesOfPinned);
}

function usesOfPinned(part: Json | undefined): SecretUse[] {
  if (Array.isArray(part)) return part.flatMap(usesOfPinned);
  if (!isJsonObject(part)) return [];
  const { type, config, id, settings } = part;
  if (type === "webhook_out" && isJsonObject(config)) return sentTo(config.url, config.headers);
  if (typeof id === "string" && isJsonObject(settings)) return usesOfRunner(id, settings);
  return Object.values(part).flatMap(usesOfPinned);
}
