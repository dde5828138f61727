author: shop
name: clerk
version: 1.0.0
command: [main.mjs]
runners:
  - { name: loop, permissions: [models, tools, state] }
