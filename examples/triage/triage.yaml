id: triage
description: Sorts a customer's message. A refund needs two people, and the order system is then told of it.
entry_node: sort
state:
  kind: { type: str }
  request: { type: json }
  receipt: { type: json }
nodes:
  - id: sort
    type: classifier
    config: { model: "demo:model", labels: [refund, question], output_key: kind }
  - id: route
    type: router
    config: { expression: kind, cases: { refund: read, question: answer } }
  - id: answer
    type: agent
    config: { model: "demo:model", system_prompt: You answer questions about our shop. }
  - id: read
    type: llm
    config:
      model: "demo:model"
      prompt: "Find the order and the amount in this message: {{ input }}"
      output_schema:
        type: object
        properties: { order_id: { type: string }, amount: { type: number } }
        required: [order_id, amount]
      output_key: request
  - id: refund
    type: tool_call
    on_error: explain
    config:
      tool_id: refund
      input_mapping: { order_id: request.order_id, amount: request.amount }
      output_key: receipt
  - id: notify
    type: webhook_out
    config:
      url: "http://127.0.0.1:4681/orders/{{ request.order_id }}/refunds"
      body: { refund_id: "{{ receipt.id }}", amount: "{{ request.amount }}" }
  - id: confirm
    type: transform
    config: { expression: "'Your refund is on its way: ' + receipt.id", output_key: messages }
  - id: explain
    type: handoff
    config: { reason: "The refund was not made. {{ error.message }} What shall we tell the customer?" }
  - { id: end, type: end }
edges:
  - { source: sort, target: route }
  - { source: answer, target: end }
  - { source: read, target: refund }
  - { source: refund, target: notify }
  - { source: notify, target: confirm }
  - { source: confirm, target: end }
  - { source: explain, target: end }
