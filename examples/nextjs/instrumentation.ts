/** Starts Onceover with the server, so that interrupted runs and overdue timers need no visitor to go on. */
export async function register(): Promise<void> {
  if (process.env.NEXT_RUNTIME === "nodejs") {
    const { closeOnSignals, getOnceover } = await import("./lib/onceover");
    await getOnceover();
    if (process.env.NEXT_MANUAL_SIG_HANDLE) closeOnSignals();
  }
}
