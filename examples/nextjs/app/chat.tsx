"use client";

import { useChat } from "@ai-sdk/react";
import { isToolUIPart, lastAssistantMessageIsCompleteWithApprovalResponses } from "ai";
import { useEffect } from "react";
import { type ChatMessage, Part } from "./part";

export function Chat({ id, history, example }: { id: string; history: ChatMessage[]; example: string }) {
  const { messages, status, error, sendMessage, addToolApprovalResponse, resumeStream } = useChat({
    id,
    messages: history,
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
  });
  const last = messages.at(-1);
  const parts = last?.parts ?? [];
  const isAsking = parts.some((part) => isToolUIPart(part) && part.state === "approval-requested");
  const isWaiting = parts.some((part) => part.type === "data-status" && part.data.status === "waiting");

  // A reply goes on without this page, as when the shop has to decide. Its stream stays open until then.
  const shouldFollow = status === "ready" && !isAsking && (isWaiting || last?.role === "user");
  useEffect(() => {
    if (shouldFollow) void resumeStream();
  }, [shouldFollow, resumeStream]);

  function send(form: FormData) {
    const text = String(form.get("text")).trim();
    if (text) void sendMessage({ text });
  }

  return (
    <>
      <section className="scroller" aria-label="Conversation" aria-live="polite">
        <div className="messages">
          <p className="bubble assistant">{`I can look up or refund an order.\nTry “${example}”.`}</p>
          {messages.flatMap(({ id, role, parts }) =>
            parts.map((part, index) => (
              <Part key={`${id}-${index}`} part={part} from={role} decide={addToolApprovalResponse} />
            )),
          )}
          {error && (
            <p className="error" role="alert">
              The reply was interrupted. <a href="/">Reload</a> to see where it stands.
            </p>
          )}
        </div>
      </section>
      <form action={send} className="row">
        <input name="text" aria-label="Message" placeholder={example} autoComplete="off" required />
        <button type="submit" className="primary" disabled={status !== "ready" || isAsking}>
          Send
        </button>
      </form>
    </>
  );
}
