import type { Operation } from "../operation.js";
import { deliverCallback, listChannels } from "../operations/channels.js";
import type { CHANNEL_ROUTES } from "../routes/channels.js";

export const CHANNEL_OPERATIONS = {
  "channels.list": listChannels,
  "callbacks.deliver": deliverCallback,
} satisfies Record<keyof typeof CHANNEL_ROUTES, Operation>;
