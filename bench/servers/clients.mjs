// Each server's routes, in the shape of a side. `send(path, body)` gives the reply's body, still unread.
import { randomUUID } from "node:crypto";

export function onceoverClient(send) {
  const ask = async (path, body) => (await send(`/v1${path}`, body)).json();
  const request = (job) => ({ agent: "desk", input: JSON.stringify(job) });
  return {
    greet: () => ask("/agents"),
    start: (job) => ask("/runs?wait=60", request(job)),
    stream: (job) => send("/v1/runs", { ...request(job), stream: true }),
    pending: ({ waiting_on }) => ask(`/approvals/${waiting_on[0].id}`),
    async approve(run, approval) {
      await ask(`/approvals/${approval.id}/decision`, { decision: "approve" });
      return ask(`/runs/${run.id}?wait=60`);
    },
    answer: ({ answer }) => answer,
  };
}

export function mastraClient(send) {
  const post = (verb, id, body) => send(`/api/workflows/desk/${verb}?runId=${id}`, body);
  const ask = async (verb, id, body) => ({ ...(await (await post(verb, id, body)).json()), id });
  return {
    greet: async () => (await send("/api/workflows")).json(),
    start: (job) => ask("start-async", randomUUID(), { inputData: job }),
    stream: (job) => post("stream", randomUUID(), { inputData: job }),
    pending: ({ suspendPayload }) => suspendPayload.act,
    approve: ({ id }) => ask("resume-async", id, { step: "act", resumeData: { approved: true } }),
    answer: ({ result }) => result.at(-1).content,
  };
}

export function wrapperClient(send) {
  const ask = async (path, body) => (await send(path, body)).json();
  return {
    greet: () => ask("/"),
    start: (job) => ask("/start", job),
    stream: (job) => send("/stream", job),
    pending: ({ call }) => call,
    approve: (run) => ask("/approve", run),
    answer: ({ answer }) => answer,
  };
}
