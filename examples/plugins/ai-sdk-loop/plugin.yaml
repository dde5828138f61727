author: example
name: ai-sdk-loop
version: 1.0.0
description: An ordinary AI SDK agent, which gains approvals and recovery.
command: [main.ts]
runners:
  - name: loop
    label: AI SDK loop
    permissions: [models, tools, history]
    config_schema:
      - { name: model, type: model, label: Model, required: true }
