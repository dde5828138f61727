import type { Call, RawRequest } from "../../api/operation.js";
import type { Catalogue } from "../../catalogue/catalogue.js";
import { SYSTEM_WORKSPACE } from "../../core/model/entity.js";
import { digest } from "../../lib/digest.js";
import { OnceoverError } from "../../lib/errors.js";
import { quote } from "../../lib/problems.js";
import { headOf } from "../../lib/text.js";
import type { NodeOf } from "../workflows/contract.js";
import { workflowById } from "../workflows/index.js";
import { schemeOf, type Verify } from "./schemes.js";
import { type TriggerPlace, triggeredRun } from "./triggered-run.js";

/** In the system's workspace, by key. */
export const HOOK = "hook";

const MOST_ID_CHARACTERS = 255;

/** Answers once the delivery's run is on disk. Each delivery id has one run. */
export async function receive(
  call: Call<"catalogues" | "commit" | "store">,
  key: string,
  raw: RawRequest,
): Promise<{ run_id: string } | Response> {
  const { place, workflow, scheme } = await authenticate(call, key, raw);
  const delivery = scheme.read(raw, call.limits);
  if ("handshake" in delivery) return Response.json(delivery.handshake);
  const { workspace_id } = place;
  const { id: delivery_id, event } = delivery;
  if (delivery_id.length > MOST_ID_CHARACTERS) {
    const message = `A delivery's id, such as its webhook-id, may have ${MOST_ID_CHARACTERS} characters. Shorten it.`;
    throw new OnceoverError("invalid_request", message);
  }
  const reply = (run_id: string) => (delivery.wantsNoBody ? new Response(null) : { run_id });
  const metadata = { delivery_id, ...(event && { event: headOf(event, MOST_ID_CHARACTERS) }) };
  const requestKey = digest([HOOK, key, delivery_id]);
  // A run on a new thread conflicts only with its own twin, which the next round finds.
  for (;;) {
    const earlier = await call.store.in(workspace_id).request(requestKey);
    if (earlier) return reply(earlier.result_id);
    const start = await triggeredRun(call, place, workflow, {
      trigger: "webhook",
      input: delivery.payload(),
      metadata,
    });
    const request = { key: requestKey, fingerprint: HOOK, result_id: start.run.id };
    if ((await call.commit({ workspace_id, start, request })) === null) return reply(start.run.id);
  }
}

/** Every refusal is the same, so that a stranger cannot tell which keys exist or how they are set up. */
async function authenticate({ store, catalogues }: Call<"catalogues" | "store">, key: string, raw: RawRequest) {
  const place = (await store.in(SYSTEM_WORKSPACE).entity<TriggerPlace>(HOOK, key))?.body;
  if (!place) throw refusal();
  const catalogue = catalogues(place.workspace_id);
  const workflow = await workflowById(catalogue, place.workflow_id);
  const node = workflow?.nodes.find(({ id }) => id === place.node_id);
  if (!workflow || node?.type !== "webhook_in") throw refusal();
  const verify = await verifierOf(catalogue, node.config);
  if (typeof verify === "string" || !verify(raw)) throw refusal();
  return { place, workflow, scheme: schemeOf(node.config.scheme) };
}

function refusal(): OnceoverError {
  return new OnceoverError(
    "unauthorized",
    "This delivery is not signed for this address. Check the address, the secret, and that the node's scheme is the " +
      "sender's. A signed time must be within five minutes of now. GET /v1/triggers says more.",
  );
}

/** A name, not a secret: the signature is what lets a delivery in. */
export function hookKey({ workspace_id, workflow_id, node_id }: TriggerPlace): string {
  return `hok_${digest([workspace_id, workflow_id, node_id]).slice(0, 32)}`;
}

/** What checks a hook's signatures, or why nothing can. */
export async function verifierOf(
  catalogue: Catalogue,
  { secret_ref, scheme }: NodeOf<"webhook_in">["config"],
): Promise<Verify | string> {
  let secret: string;
  try {
    // A pasted secret may bring a line's end with it.
    secret = (await catalogue.vault.read(secret_ref)).trim();
  } catch (error) {
    if (error instanceof OnceoverError && error.code !== "store_unavailable") return error.message;
    throw error;
  }
  if (!secret) return `${quote(secret_ref)} is blank. Set it to the signing secret.`;
  try {
    return await schemeOf(scheme).verifier(secret);
  } catch {
    // The library's message may quote the secret.
    return `${quote(secret_ref)} is not a signing secret. Set it to "whsec_" and then the key in base64, or give the node its sender's scheme.`;
  }
}
