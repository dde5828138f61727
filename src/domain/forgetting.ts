/** A run as it was read. If it has had a fact since, the change conflicts. */
export interface SeenRun {
  id: string;
  last_seq: number;
}

/** A request key, and when it was used. A later use of the same key is another row. */
export interface UsedKey {
  id: string;
  created_at: string;
}

/** What retention asks of a commit. It conflicts if anything that it names is still in use. */
export interface Forgetting {
  /** Only the thread's own row, so that no run can join it. Its runs may follow in later commits. */
  thread?: { id: string; turns: number };
  /** These lose their facts, answers and unasked reads. */
  journals?: SeenRun[];
  /** These go altogether, with their actions and approvals. */
  records?: SeenRun[];
  requests?: UsedKey[];
  /** The feed goes up to here, but for its last row, from which positions count on. */
  feed_to?: number;
}
