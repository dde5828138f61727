// These name an agent's facts. They are part of the storage format: a paused run must find them after an upgrade.
export const BRIEFING = "briefing";
/** The type of the fact that stands for a conversation's older messages. */
export const SUMMARY = "summary";
export const inputKey = (index: number) => `input/${index}`;
export const replyKey = (step: number) => `reply/${step}`;
export const callKey = (reply: string, index: number) => `${reply}/call/${index}`;
export const followUpKey = (reply: string, index: number) => `${reply}/follow-up/${index}`;
export const summaryKey = (reply: string, index: number) => `${reply}/summary/${index}`;
