import type { LanguageModelV3StreamPart } from "@ai-sdk/provider";
import type { Clock } from "../../../lib/clock.js";
import { AttemptFailure, type ModelLimits } from "../providers.js";
import { deltaOf } from "./collect.js";

// Long, because a reasoning model may think in silence.
const LONGEST_SILENCE_MS = 300_000;
/** A protocol wraps each token in tens or hundreds of bytes, so the whole stream may be this many times the reply. */
const FRAMING_FACTOR = 16;
/** Room for an event's own fields, and for what the network has delivered ahead of the parser. */
const SLACK_BYTES = 1024 * 1024;

/** Keeps one request within the limits on silence, time and size. `cutOff` is called with the failure when one is passed. */
export class Bounds {
  private readonly endsAtMs: number;
  private heardAtMs: number;
  private cancelTimer: () => void;
  private received = 0;
  /** Since the last part. It is all of an error's body, or of a line that never ends. */
  private unparsed = 0;
  private text = 0;
  /** A package may report one call's arguments in several of these ways, so the largest counts. */
  private readonly input = { streamed: 0, whole: 0, raw: 0 };

  constructor(
    private readonly limits: ModelLimits,
    private readonly clock: Clock,
    private readonly cutOff: (failure: AttemptFailure) => void,
    /** If the response cannot be watched, a silence cannot be told from a model that thinks. */
    isWatched: boolean,
  ) {
    this.heardAtMs = isWatched ? clock.now() : Number.POSITIVE_INFINITY;
    this.endsAtMs = clock.now() + limits.model_call_seconds * 1000;
    this.cancelTimer = this.arm();
  }

  /** The same response, with a body that fails once it is too large. */
  watch(response: Response): Response {
    const most = this.limits.model_reply_bytes;
    this.heardAtMs = this.clock.now();
    const counter = new TransformStream<Uint8Array, Uint8Array>({
      transform: (chunk, out) => {
        // A ping makes no part, but shows that the provider is there.
        this.heardAtMs = this.clock.now();
        this.received += chunk.byteLength;
        this.unparsed += chunk.byteLength;
        if (this.unparsed > most + SLACK_BYTES || this.received > most * FRAMING_FACTOR + SLACK_BYTES) this.tooLarge();
        out.enqueue(chunk);
      },
    });
    const { body, status, statusText, headers } = response;
    if (!body) return response;
    // Some proxies send a status that HTTP does not define, and that `Response` refuses.
    return new Response(body.pipeThrough(counter), { status: Math.min(status, 599), statusText, headers });
  }

  count(part: LanguageModelV3StreamPart): void {
    const { input } = this;
    this.unparsed = 0;
    if (part.type === "text-delta" || part.type === "reasoning-delta") this.text += Buffer.byteLength(part.delta);
    else if (part.type === "tool-input-delta") input.streamed += Buffer.byteLength(part.delta);
    else if (part.type === "tool-call") input.whole += Buffer.byteLength(part.input);
    else if (part.type === "raw") {
      const fragments = deltaOf(part.rawValue)?.tool_calls;
      // The constant stands for a fragment's labels, so that empty ones add up too.
      for (const one of fragments ?? []) input.raw += 8 + Buffer.byteLength(String(one?.function?.arguments ?? ""));
    }
    if (this.text + Math.max(input.streamed, input.whole, input.raw) > this.limits.model_reply_bytes) this.tooLarge();
  }

  stop(): void {
    this.cancelTimer();
  }

  private tooLarge(): never {
    const cause = `The reply was larger than ${this.limits.model_reply_bytes} bytes (limits.model_reply_bytes).`;
    const failure = new AttemptFailure(`${cause} Set model_params.max_output_tokens, or raise the limit.`);
    this.cutOff(failure);
    throw failure;
  }

  /** One timer that is moved only when it fires, since a stream has thousands of parts. */
  private arm(): () => void {
    return this.clock.schedule(Math.min(this.heardAtMs + LONGEST_SILENCE_MS, this.endsAtMs), () => {
      const nowMs = this.clock.now();
      if (nowMs >= this.endsAtMs) {
        const cause = `The reply took more than ${this.limits.model_call_seconds} s (limits.model_call_seconds).`;
        this.cutOff(new AttemptFailure(`${cause} Ask for less, or raise the limit.`));
      } else if (nowMs >= this.heardAtMs + LONGEST_SILENCE_MS) {
        const message = `The provider sent nothing for ${LONGEST_SILENCE_MS / 1000} s.`;
        this.cutOff(new AttemptFailure(message, { retryable: true }));
      } else this.cancelTimer = this.arm();
    });
  }
}
