// The questions that a receiver asks in mid-call. Each lives only as long as its attempt, which holds the link that the
// answer must go back on. So the run does not park meanwhile, and a question that has lost its attempt is withdrawn.

import { isJsonObject } from "../../lib/json.js";
import { headOf } from "../../lib/text.js";
import { numberedFacts } from "../engine/driver.js";
import type { ActionRecord } from "../model/action.js";
import { type Approval, askedKey, settledKey } from "../model/approval.js";
import type { Asker, ToolAnswer, ToolQuestion } from "../model/asking.js";
import { ask, type Question, withdraw } from "./approvals.js";
import { type RunScope, Withdrawal } from "./scope.js";
import { storable } from "./tools.js";

const LONGEST_TEXT = 10_000;
const UNANSWERED: ToolAnswer = { status: "unanswered" };

const keyOf = (action: ActionRecord, index: number) => `${action.key}/asks/${index}`;

function askedBy({ context }: RunScope, action: ActionRecord) {
  return numberedFacts(context, (index) => askedKey(keyOf(action, index)));
}

function openQuestionOf(scope: RunScope, action: ActionRecord): string | undefined {
  const asked = askedBy(scope, action);
  return scope.context.peek(settledKey(keyOf(action, asked.length - 1))) ? undefined : asked.at(-1)?.data.id;
}

/** For an attempt that was interrupted. */
export async function withdrawDeadQuestion(scope: RunScope, action: ActionRecord): Promise<void> {
  const id = openQuestionOf(scope, action);
  if (id) await withdraw(scope, id);
}

/** Asks one question at a time. */
export class AttemptQuestions {
  private readonly over = new Withdrawal();
  private queue: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly scope: RunScope,
    private readonly action: ActionRecord,
    /** Withdraws a question with no driver. */
    private readonly withdrawLate: (approvalId: string) => Promise<void>,
  ) {}

  askerWith(pauseTimeout: Asker["pauseTimeout"]): Asker {
    return {
      pauseTimeout,
      ask: (question, signal) => {
        const answer = this.queue.then(() => this.askNow(question, signal)).finally(pauseTimeout());
        this.queue = answer.catch(() => {});
        return answer;
      },
    };
  }

  /** Resolves once no question of the attempt is left in the inbox. */
  async close(): Promise<void> {
    this.over.callOff();
    await this.queue;
    const id = openQuestionOf(this.scope, this.action);
    if (id) await this.withdrawLate(id);
  }

  private async askNow(question: ToolQuestion, signal: AbortSignal): Promise<ToolAnswer> {
    const { scope } = this;
    const { context } = scope;
    const { released } = context;
    if (this.over.isDue || signal.aborted || released.aborted) return UNANSWERED;
    const worded = this.worded(question);
    const withdrawal = new Withdrawal(this.over);
    const done = new AbortController();
    signal.addEventListener("abort", () => withdrawal.callOff(), { signal: done.signal });
    // A driver that has lost its run hears no answer.
    const lost = new Promise<undefined>((resolve) => {
      released.addEventListener("abort", () => resolve(undefined), { signal: done.signal });
    });
    const asking = context.stalledOn(ask({ ...scope, control: { withdrawal } }, worded));
    return answerIn(await Promise.race([asking, lost]).finally(() => done.abort()));
  }

  /** Throws if nobody could answer it. */
  private worded({ asker, text, url, note, answer_schema: form, is_guess }: ToolQuestion): Question {
    const { scope, action } = this;
    const answer_schema = storable(form, scope);
    if (!isJsonObject(answer_schema)) throw new Error("The form of its question is too long to show.");
    scope.port.schema(answer_schema);
    const { tool, args } = action;
    const lines = [
      `${asker} asks, during ${is_guess ? "one of several calls that it has open" : `a call of ${tool}`}:`,
      headOf(scope.redact(text), LONGEST_TEXT),
      url && `Open ${scope.redact(url)} and then answer "done".`,
      note,
    ];
    const links = url && [{ label: "The page that it asks you to open", url: scope.redact(url) }];
    return {
      key: keyOf(action, askedBy(scope, action).length),
      text: lines.filter(Boolean).join("\n\n"),
      answer_schema,
      // To end the run would leave its write in doubt. The receiver is told instead, and says what it has done.
      on_expiry: "reject",
      call: {
        tool: is_guess ? null : tool,
        args: is_guess ? null : args,
        tool_call_id: null,
        ...(links && { evidence: { fields: {}, diffs: [], links, files: [], notes: [], is_cut: false } }),
      },
    };
  }
}

function answerIn(settled: Approval | undefined): ToolAnswer {
  if (settled?.status === "answered") return { status: "answered", value: settled.decisions.at(-1)?.value ?? null };
  return settled?.status === "rejected" ? { status: "rejected" } : UNANSWERED;
}
