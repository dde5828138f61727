export function toolContext(signal = new AbortController().signal) {
  return { idempotency_key: "key-1", signal, run_id: "run_1", action_id: "act_1", attempt: 1, actor: { id: "ada" } };
}
