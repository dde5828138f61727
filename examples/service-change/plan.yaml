title: Let customers sign in by email
on_failure: undo
steps:
  - id: app
    tool: files.edit_file
    args:
      path: app.yaml
      edits: [{ oldText: "login_by: username", newText: "login_by: email" }]
  - id: db
    tool: files.edit_file
    args:
      path: db.yaml
      edits: [{ oldText: "schema: 6", newText: "schema: 7" }]
  - id: worker
    tool: files.edit_file
    args:
      path: worker.yaml
      edits: [{ oldText: "match_by: username", newText: "match_by: email" }]
  - id: migrate
    tool: migrate
    args: { sql: CREATE UNIQUE INDEX one_email ON customers (email) }
  - id: restart
    tool: restart
    args: { note: "Now at schema {{ steps.migrate.schema }}" }
