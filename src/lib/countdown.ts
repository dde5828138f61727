import type { Clock } from "./clock.js";

/** A timer that stands still while anyone has paused it. */
export class Countdown {
  private pauses = 0;
  private dueMs = 0;
  private stop = () => {};

  constructor(
    private readonly clock: Clock,
    private leftMs: number,
    private readonly onDue: () => void,
  ) {
    this.run();
  }

  /** Returns the function that ends this pause. */
  pause(): () => void {
    if (this.pauses++ === 0) {
      this.stop();
      this.leftMs = this.dueMs - this.clock.now();
    }
    return () => {
      if (--this.pauses === 0) this.run();
    };
  }

  /** A pause that never ends. */
  cancel(): void {
    this.pause();
  }

  private run(): void {
    this.dueMs = this.clock.now() + this.leftMs;
    this.stop = this.clock.schedule(this.dueMs, this.onDue);
  }
}
