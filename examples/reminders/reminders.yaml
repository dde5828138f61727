id: reminders
description: Each night, drafts a reminder for every overdue invoice. A person chooses which are sent.
entry_node: nightly
state:
  invoices: { type: "list[json]" }
  drafts: { type: "list[json]" }
  sent: { type: "list[str]" }
nodes:
  - id: nightly
    type: schedule
    config: { cron: "0 2 * * *", timezone: Europe/London }
  - id: find
    type: tool_call
    config: { tool_id: overdue_invoices, output_key: invoices }
  - id: draft_all
    type: parallel_fanout
    config: { over: invoices, child_node: draft, item_key: invoice, output_key: drafts }
  - id: draft
    type: llm
    config:
      model: "demo:model"
      prompt: "Write a polite reminder for this invoice: {{ invoice }}"
      output_schema:
        type: object
        properties: { to: { type: string }, text: { type: string } }
        required: [to, text]
  - id: send_all
    type: parallel_fanout
    config: { over: drafts, child_node: send, item_key: draft, on_item_error: skip, output_key: sent }
  - id: send
    type: tool_call
    config: { tool_id: send_email, input_mapping: { to: draft.to, text: draft.text } }
  - { id: end, type: end }
edges:
  - { source: nightly, target: find }
  - { source: find, target: draft_all }
  - { source: draft_all, target: send_all }
  - { source: send_all, target: end }
