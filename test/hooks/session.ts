// A coding agent's session, as its hooks see it. The events have the shapes that each agent's manual shows.

import { randomUUID } from "node:crypto";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { quickProject } from "../support/quick-cli.js";
import { tempFolder } from "../support/temp.js";

const CONFIG = {
  guarded_apps: { "claude-code": {}, codex: {} },
  policy: {
    rules: [
      { tool: "*.Bash", when: "args.command.startsWith('npm ')", then: "allow" },
      { tool: "*.Bash", when: "args.command.startsWith('sudo ')", then: "deny" },
      { tool: "claude-code.Read", when: "args.file_path.endsWith('.env')", then: "deny" },
      {
        tool: "claude-code.WebSearch",
        when: "seen('claude-code.Read', {'file_path': '/app/keys'}) != null",
        then: "deny",
      },
      { tool: "claude-code.Edit", when: "args.file_path == context.cwd + '/free.txt'", then: "allow" },
    ],
  },
};

export async function startHooked() {
  const project = quickProject(CONFIG);
  return { project, server: await project.serve() };
}

export function sessionOf({ project, server }, app = "claude-code") {
  const home = tempFolder();
  const session_id = randomUUID();
  const transcript_path = join(home, `${session_id}.jsonl`);
  const common = { session_id, transcript_path, cwd: home, permission_mode: "default" };
  const own = app === "codex" ? { model: "gpt-5.5", turn_id: randomUUID() } : { prompt_id: randomUUID() };
  const env = { HOME: home };
  const eventOf = (hook_event_name: string, fields = {}) =>
    JSON.stringify({ ...common, ...own, hook_event_name, ...fields });

  async function send(name: string, fields = {}, flags = ["--wait", "0"]) {
    const { code, stdout } = await project.cli(["hook", app, ...flags], { input: eventOf(name, fields), env });
    expect(code).toBe(0);
    const { hookSpecificOutput: { hookEventName, ...verdict } = {}, ...rest } = JSON.parse(stdout);
    // Codex runs the call if an answer has a key that it does not know.
    expect([rest, hookEventName ?? "PreToolUse"]).toEqual([{}, "PreToolUse"]);
    return verdict;
  }

  const calls = async () => (await server.api.guard.list({ app, session: session_id })).calls;
  async function question() {
    const waiting = async () => (await calls()).find(({ status }) => status === "pending");
    await expect.poll(waiting).toBeDefined();
    return server.api.approvals.get((await waiting()).approval_id);
  }

  return {
    home,
    env,
    eventOf,
    send,
    calls,
    question,
    statuses: async () => (await calls()).map(({ status }) => status),
    decide: async (decision: object) => server.api.approvals.decide((await question()).id, decision),
    transcribe: (line: object) => appendFileSync(transcript_path, `${JSON.stringify(line)}\n`),
    /** One use of a tool, with an id of its own, as each of a model's retries has. */
    use(tool_name: string, tool_input: object, more = {}) {
      const fields = { tool_name, tool_input, tool_use_id: `toolu_${randomUUID()}`, ...more };
      return {
        fields,
        before: (flags?: string[]) => send("PreToolUse", fields, flags),
        after: (tool_response: unknown = {}, others = {}) =>
          send("PostToolUse", { ...fields, tool_response, ...others }),
        /** The hook in a process of its own, which waits for people. */
        start() {
          const running = project.start(["hook", app], { env });
          running.child.stdin.end(eventOf("PreToolUse", fields));
          const verdict = running.ended.then(() => JSON.parse(running.stdout).hookSpecificOutput);
          return { child: running.child, verdict };
        },
      };
    },
  };
}

export const denial = (reason: RegExp) => ({
  permissionDecision: "deny",
  permissionDecisionReason: expect.stringMatching(reason),
});
