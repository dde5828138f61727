import { setTimeout as delay } from "node:timers/promises";
import type { RawRequest, Services } from "../../api/operation.js";
import { Sweeper } from "../../core/engine/engine.js";
import { DEFAULT_WORKSPACE } from "../../core/model/caller.js";
import { messageOf } from "../../lib/errors.js";
import { Collector } from "./collector.js";
import { type ChannelConfig, DAILY_HEAD } from "./contract.js";
import { Courier } from "./courier.js";
import { queueDailyHead } from "./daily-head.js";
import { type Channel, outboxKind, type Transport } from "./outbox.js";

/** Many commits in a row then cost one read of the feed. */
const COLLECT_AFTER_MS = 50;
/** Slack shows an error for a click that has no answer in three seconds. */
const ANSWER_WITHIN_MS = 2000;
const CLOSE_WITHIN_MS = 3000;

const within = (ms: number, work: Promise<unknown>) => Promise.race([work, delay(ms, undefined, { ref: false })]);

/** A process that does not send, such as an `api` node, still takes callbacks. */
export async function openChannels(
  services: Services,
  configs: Record<string, ChannelConfig>,
  sends: boolean,
): Promise<Channels> {
  const { store, links, commit, catalogues, gate } = services;
  // Another workspace must not be able to blank out words in these messages by calling them secrets.
  const ambient = { ...services.ambient, redact: (text: string) => catalogues(DEFAULT_WORKSPACE).redact(text) };
  const abandon = new AbortController();
  const busy = new Set<Promise<unknown>>();
  const transports = new Map<string, () => Promise<Transport>>();
  const stops: (() => void)[] = [];
  let isClosed = false;

  function track<Result>(work: Promise<Result>): Promise<Result> {
    busy.add(work);
    return work.finally(() => busy.delete(work));
  }

  function start(channel: Channel, collector: Collector, courier: Courier): void {
    const collecting = new Sweeper(ambient, async () => {
      while (!isClosed && (await track(collector.collect())));
    });
    const sending = new Sweeper(ambient, async () => {
      let nextMs: number | null = 0;
      while (nextMs === 0 && !isClosed) nextMs = await track(courier.step());
      if (nextMs) sending.at(nextMs);
    });
    const stopWatching = store.watch(({ source, runs, elsewhere = [], entities }) => {
      if (source === "gap") for (const sweeper of [collecting, sending]) sweeper.afterPause();
      if ([...runs, ...elsewhere].some(({ workspace_id }) => workspace_id === DEFAULT_WORKSPACE))
        collecting.at(ambient.clock.now() + COLLECT_AFTER_MS);
      if (entities.some(({ kind }) => kind === outboxKind(channel))) sending.at(ambient.clock.now());
    });
    stops.push(stopWatching, collecting.stop.bind(collecting), sending.stop.bind(sending));
    void collecting.now();
    void sending.now();
    if (!(channel.config.events as string[]).includes(DAILY_HEAD)) return;
    const daily: Sweeper = new Sweeper(ambient, async () => daily.at(await track(queueDailyHead(channel, services))));
    stops.push(daily.stop.bind(daily));
    void daily.now();
  }

  const starts: (() => void)[] = [];
  for (const [name, config] of Object.entries(configs)) {
    const channel: Channel = { name, config, ambient, store, links, commit, gate, reader: store.in(DEFAULT_WORKSPACE) };
    let loading: Promise<Transport> | undefined;
    const transport = () => (loading ??= loadTransport(channel, services, abandon.signal));
    transports.set(name, transport);
    const collector = new Collector(channel, Object.keys(configs));
    await collector.cursor();
    if (sends) starts.push(() => start(channel, collector, new Courier(channel, transport)));
  }
  for (const one of starts) one();
  if (sends && links.page("/").startsWith("/")) {
    ambient.log.warn({}, "Notifications cannot link to the console. Set public_url");
  }

  return {
    configs,
    async receive(name, request) {
      const work = (await transports.get(name)?.())?.receive?.(request);
      if (!work) return false;
      const report = (error: unknown) =>
        ambient.log.warn({ channel: name, cause: ambient.redact(messageOf(error)) }, "A callback failed");
      await within(ANSWER_WITHIN_MS, track(work().catch(report)));
      return true;
    },
    async close() {
      isClosed = true;
      for (const stop of stops) stop();
      await within(CLOSE_WITHIN_MS, Promise.allSettled(busy));
      abandon.abort();
    },
  };
}

async function loadTransport(channel: Channel, services: Services, signal: AbortSignal): Promise<Transport> {
  const { config } = channel;
  switch (config.type) {
    case "webhook":
      return (await import("./webhook.js")).webhookTransport(channel, config, signal);
    case "email":
      return (await import("./email.js")).emailTransport(channel, config);
    case "slack":
      return (await import("./slack.js")).slackTransport(channel, config, services, signal);
  }
}

export interface Channels {
  configs: Record<string, ChannelConfig>;
  /** False if no channel of that name takes callbacks. */
  receive(name: string, request: RawRequest): Promise<boolean>;
  close(): Promise<void>;
}
