/** The kind of entity that holds how far a channel has read the feed, under the channel's name. */
export const CHANNEL_CURSOR = "channel_cursor";

/** Each channel's messages have a kind of their own, and so their own order of due times. */
export const outboxKindOf = (channel: string) => `outbox:${channel}`;
