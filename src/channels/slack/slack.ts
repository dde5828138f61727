import { LogLevel, WebAPIRateLimitedError, WebClient } from "@slack/web-api";
import type { ChannelOf } from "../../domain/channel.js";
import { digest } from "../../domain/digest.js";
import type { Services } from "../../services/operation.js";
import type { Channel } from "../outbox.js";
import { type Delivery, SlowDown, TIMEOUT_MS, type Transport } from "../transport.js";
import { render } from "./blocks.js";
import { clickReceiver } from "./clicks.js";

export function slackTransport(
  channel: Channel,
  config: ChannelOf<"slack">,
  services: Services,
  closed: AbortSignal,
): Transport {
  // The outbox retries, so the client must not.
  const slack = new WebClient(config.token, {
    slackApiUrl: config.api_url,
    retryConfig: { retries: 0 },
    rejectRateLimitedCalls: true,
    logLevel: LogLevel.ERROR,
    fetch: (url, init) => fetch(url, { ...init, signal: AbortSignal.any([closed, AbortSignal.timeout(TIMEOUT_MS)]) }),
  });

  async function post({ message: { event, root_run_id, posted }, subjects }: Delivery) {
    const content = { ...(await render(channel, event, root_run_id, subjects)), parse: "none" as const };
    const shows = digest(content);
    if (posted) {
      if (posted.digest !== shows) await slack.chat.update({ channel: posted.channel, ts: posted.ts, ...content });
      return { posted: { ...posted, digest: shows } };
    }
    const asText = { mrkdwn: false, unfurl_links: false, unfurl_media: false };
    const reply = await slack.chat.postMessage({ channel: config.channel, ...content, ...asText });
    return { posted: { channel: reply.channel ?? config.channel, ts: reply.ts ?? "", digest: shows } };
  }

  return {
    receive: clickReceiver(services, slack, config.signing_secret),
    send: (delivery) =>
      post(delivery).catch((error) => {
        if (error instanceof WebAPIRateLimitedError) throw new SlowDown(error.message, error.retryAfter * 1000);
        if (delivery.message.posted && error.data?.error === "message_not_found") return {};
        throw error;
      }),
  };
}
