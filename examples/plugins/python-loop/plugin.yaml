author: example
name: python-loop
version: 1.0.0
description: An agent loop in Python, on the standard library alone.
command: [python3, -B, main.py]
runners:
  - name: loop
    label: Python loop
    permissions: [models, tools, history]
    config_schema:
      - { name: model, type: model, label: Model, required: true }
      - name: prompt
        type: prompt-editor
        label: Prompt
        default: [{ role: system, content: You help at a support desk. }]
