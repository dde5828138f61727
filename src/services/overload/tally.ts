/** A count for each workspace. One that is back at 0 takes no memory. */
export class Tally {
  private readonly counts = new Map<string, number>();

  of(workspaceId: string): number {
    return this.counts.get(workspaceId) ?? 0;
  }

  add(workspaceId: string, step: 1 | -1): void {
    const count = this.of(workspaceId) + step;
    if (count === 0) this.counts.delete(workspaceId);
    else this.counts.set(workspaceId, count);
  }
}
