import { Webhook } from "standardwebhooks";
import { withoutSecrets } from "../../adapters/credentials.js";
import { publicAction } from "../../core/model/action.js";
import { publicApproval } from "../../core/model/approval.js";
import { publicRun } from "../../core/model/run.js";
import { isoTime } from "../../lib/clock.js";
import { type JsonObject, stringifyJson } from "../../lib/json.js";
import type { ChannelOf } from "./contract.js";
import {
  type Channel,
  type Delivery,
  isAction,
  isApproval,
  linkTo,
  SlowDown,
  type Subject,
  TIMEOUT_MS,
  type Transport,
} from "./outbox.js";

/** Once a body's whole objects come to this, the rest are only named. */
const MOST_WHOLE_CHARACTERS = 64_000;

export function webhookTransport(channel: Channel, config: ChannelOf<"webhook">, closed: AbortSignal): Transport {
  const signer = new Webhook(config.secret);
  async function post({ id, message: { event, root_run_id, at_ms, daily }, subjects }: Delivery, room: number) {
    const data = daily ?? { run_id: root_run_id, [`${event.split(".")[0]}s`]: itemsOf(channel, subjects, room) };
    const body = stringifyJson({ type: event, timestamp: isoTime(at_ms), data });
    // The real time, which is what receivers check it against.
    const now = new Date();
    const headers = {
      "content-type": "application/json",
      "webhook-id": id,
      "webhook-timestamp": String(Math.floor(now.getTime() / 1000)),
      "webhook-signature": signer.sign(id, now, body),
    };
    const signal = AbortSignal.any([closed, AbortSignal.timeout(TIMEOUT_MS)]);
    const response = await fetch(config.url, { method: "POST", headers, body, signal, redirect: "manual" });
    await response.body?.cancel();
    return response;
  }
  return {
    async send(delivery) {
      let response = await post(delivery, MOST_WHOLE_CHARACTERS);
      if (response.status === 413) response = await post(delivery, 0);
      if (response.ok) return {};
      const after = response.headers.get("retry-after") ?? "";
      const waitMs = /^\d+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - Date.now();
      throw new SlowDown(`The receiver answered ${response.status}.`, waitMs || 0);
    },
  };
}

function itemsOf(channel: Channel, subjects: Subject[], room: number): object[] {
  return subjects.map((subject) => {
    const url = linkTo(channel, subject);
    const whole = withoutSecrets(viewOf(subject) as JsonObject, channel.ambient.redact) as JsonObject;
    const size = stringifyJson(whole).length;
    if (size > room) return { id: subject.id, status: subject.status, tool: subject.tool, url, is_cut: true };
    room -= size;
    return { ...whole, url };
  });
}

function viewOf(subject: Subject): object {
  if (isApproval(subject)) return publicApproval(subject);
  return isAction(subject) ? publicAction(subject) : publicRun({ ...subject, waiting_on: [] });
}
