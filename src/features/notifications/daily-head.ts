// Sends the head of the record out once a day. A head that is kept elsewhere shows up a rewrite of the whole chain.

import type { Services } from "../../api/operation.js";
import { DEFAULT_WORKSPACE } from "../../core/model/caller.js";
import { nextEntity } from "../../core/model/entity.js";
import { DAILY_HEAD } from "./contract.js";
import { type Channel, keyOf, type Message, newMessage, save } from "./outbox.js";

/** The kind of entity that holds the last day for which a channel was given a head, under the channel's name. */
const HEAD_DAY = "channel_head_day";
const DAY_MS = 86_400_000;

/** Gives the time to call again. The day moves in the commit that stores its message, so only one node stores one. */
export async function queueDailyHead(channel: Channel, { heads }: Services): Promise<number> {
  const at_ms = Math.floor(channel.ambient.clock.now());
  const today = Math.floor(at_ms / DAY_MS);
  const last = await channel.reader.entity<number>(HEAD_DAY, channel.name);
  // A day further ahead than two clocks can differ is a wrong one, which must not keep heads back until it comes.
  if (last?.body !== today && last?.body !== today + 1) {
    const { head, isIntact: is_intact } = await heads.at(DEFAULT_WORKSPACE);
    const message = newMessage(channel, {
      event: DAILY_HEAD,
      root_run_id: "",
      ids: [],
      at_ms,
      daily: { head, is_intact },
    });
    await save(channel, [nextEntity(last, keyOf(HEAD_DAY, channel.name), today), message]);
  }
  return (today + 1) * DAY_MS;
}

export function wordHead({ head, is_intact }: NonNullable<Message["daily"]>, atMs: number) {
  const day = new Date(atMs).toISOString().slice(0, 10);
  const lines = [
    is_intact
      ? "Keep this message. With it, anyone can check that the record up to here has not been rewritten."
      : 'The record no longer has this head, the last that was signed. Keep the data, and run "onceover check --data".',
    `Head: ${head.hash}`,
    `Entry: ${head.position}, as of ${head.at}`,
    head.public_key === null ? "It is not signed, since the server has no secret key." : `Key: ${head.public_key}`,
    `To check an export: onceover audit verify record.jsonl --head ${head.hash}`,
  ];
  return { title: is_intact ? `The record's head for ${day}` : "The record has been altered", text: lines.join("\n") };
}
