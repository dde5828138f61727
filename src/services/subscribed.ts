import type { Subscription } from "./watcher.js";

/** Gives the events that are read through a subscription, closes it after them, and throws if it was cut short. */
export async function* subscribed<Event>(
  subscribe: () => Subscription,
  read: (subscription: Subscription) => AsyncGenerator<Event, "finished" | "closed">,
): AsyncGenerator<Event> {
  const subscription = subscribe();
  try {
    if ((yield* read(subscription)) === "finished") return;
  } catch (error) {
    // A read fails once the store has closed, and the stop is the cause to name.
    subscription.throwIfCutOff();
    throw error;
  } finally {
    subscription.close();
  }
  subscription.throwIfCutOff();
}
