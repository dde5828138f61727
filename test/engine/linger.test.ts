import { expect, onTestFinished, test, vi } from "vitest";
import { Committer } from "../../src/engine/committer.js";
import { turns } from "../faults/life.mjs";

test("a rider whose author expects more waits for a commit that is needed, but not for long", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => vi.useRealTimers());
  const sizes = [];
  const committer = new Committer({ commit: async (changes) => [sizes.push(changes.length) && null] }, Object, Object);
  const rider = { driver: { assumed: true } };
  async function send(change, expectsMore) {
    void committer.commit(change, { expectsMore });
    await turns(3);
    return [...sizes];
  }
  expect(await send(rider, false)).toEqual([1]);
  expect(await send(rider, true)).toEqual([1]);
  expect(await send({ driver: { assumed: false } }, true)).toEqual([1, 2]);
  expect(await send(rider, true)).toEqual([1, 2]);
  vi.advanceTimersByTime(5);
  await turns(3);
  expect(sizes).toEqual([1, 2, 1]);
  expect(await send({ start: { is_awaited: true } }, true)).toEqual([1, 2, 1]);
  expect(await send({ start: { is_awaited: false } }, true)).toEqual([1, 2, 1, 2]);
});
