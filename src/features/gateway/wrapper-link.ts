// A wrapper's connection. While it is open, the wrapper counts as present, and is told of each call that waits for it.

import { WRAPPER_KIND, Wrapper, type WrapperRecord } from "../../adapters/tools/wrappers.js";
import type { Call } from "../../api/operation.js";
import { needOf } from "../../core/gate/callers.js";
import { stageOf } from "../../core/model/claim.js";
import { changedEntity } from "../../core/model/entity.js";
import { pagesOf } from "../../lib/clock.js";
import { digest } from "../../lib/digest.js";
import { OnceoverError } from "../../lib/errors.js";
import { quote } from "../../lib/problems.js";

type LinkCall = Call<"catalogue" | "commit" | "store" | "watcher">;

/** An order is only a hint, so it is given again this often until its call has been claimed. */
const REMIND_MS = 20_000;
const LINK_MS = 3 * REMIND_MS;

/** Takes a wrapper's connection until the call's signal fires. */
export async function connectWrapper(
  call: LinkCall,
  name: string,
  id: string,
  terms: { about_digest: string; destination?: string },
): Promise<Wrapper> {
  const { wrappers } = call.catalogue;
  const about = (await call.reader.entity<WrapperRecord>(WRAPPER_KIND, name))?.body.about;
  if (about === undefined || digest(about) !== terms.about_digest) {
    throw new OnceoverError("conflict", `This command is not the wrapper ${quote(name)}. Choose another with --name.`);
  }
  call.signal?.throwIfAborted();
  const wrapper = new Wrapper(name, id, about, terms.destination);
  // A connection that the wrapper has given up may still look open from here.
  for (const former of wrappers.here(name)) if (former.id === id) wrappers.remove(former);
  wrappers.add(wrapper);
  call.signal?.addEventListener("abort", () => wrappers.remove(wrapper));
  const token = call.ambient.newId("lnk");
  // After any failure the wrapper connects again, and a link that is not removed lapses.
  void serve(call, wrapper, token)
    .finally(() => {
      wrappers.remove(wrapper);
      return storeLink(call, wrapper, token);
    })
    .catch(() => {});
  return wrapper;
}

async function serve(call: LinkCall, wrapper: Wrapper, token: string): Promise<void> {
  const { clock } = call.ambient;
  const changes = call.watcher.workspace(call.caller.workspace_id).closeOn(wrapper.closed);
  const told = new Set<string>();
  let isDue = false;
  const remindLater = () =>
    clock.schedule(clock.now() + REMIND_MS, () => {
      isDue = true;
      changes.announceGap();
    });
  await storeLink(call, wrapper, token);
  wrapper.order({ type: "ready", data: {} });
  let cancelTimer = remindLater();
  try {
    do {
      changes.takeGap();
      if (isDue) {
        [isDue, cancelTimer] = [false, remindLater()];
        told.clear();
        await storeLink(call, wrapper, token);
      }
      await tellOfCalls(call, wrapper, told);
    } while (await changes.hasMore());
  } finally {
    cancelTimer();
  }
}

async function tellOfCalls({ reader, catalogue, ambient }: LinkCall, wrapper: Wrapper, told: Set<string>) {
  const { wrappers, entities } = catalogue;
  const { name } = wrapper;
  for await (const ready of pagesOf((page) => reader.actions({ status: "ready" }, { ...page, longest: 0 }))) {
    for (const action of ready) {
      const { id, tool, origin, lock, run_id, consent } = action;
      const step = `${id} ${stageOf(action)} ${lock}`;
      const isWaiting = tool.startsWith(`${name}.`) && origin !== "guard" && needOf(action, ambient.clock.now());
      if (!isWaiting || told.has(step)) continue;
      const record = (await entities.get<WrapperRecord>(WRAPPER_KIND, name))?.body;
      const able = wrappers.connected(name, record).filter(({ about }) => about === record?.about);
      if ((await wrappers.chosen(able, run_id))?.id !== wrapper.id) continue;
      told.add(step);
      wrapper.order({ type: "claim", data: { id, was_approved: consent !== null } });
    }
  }
}

/** Tells the other nodes that the wrapper is here, or once it has closed that it is not. */
async function storeLink({ store, reader, commit, ambient }: LinkCall, wrapper: Wrapper, token: string): Promise<void> {
  const { name, id, about, destination } = wrapper;
  while (store.cluster) {
    const record = await reader.entity<WrapperRecord>(WRAPPER_KIND, name);
    if (!record) return;
    const nowMs = ambient.clock.now();
    const live = (record.body.links ?? []).filter(({ until_ms }) => until_ms > nowMs);
    const own = { id, about, destination, token, until_ms: nowMs + LINK_MS };
    const renewed = live.some((link) => link.id === id)
      ? live.map((link) => (link.id === id ? own : link))
      : [...live, own];
    const links = wrapper.closed.aborted ? live.filter((link) => link.token !== token) : renewed;
    const put = [changedEntity(record, { ...record.body, links })];
    if ((await commit({ workspace_id: record.workspace_id, put })) === null) return;
  }
}
