import re
from typing import Any

import pytest
from conftest import ROOT, Desk, Server, soon, until


def test_the_manuals_blocks_print_what_their_comments_say(
    server: Server, monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str]
) -> None:
    desk = Desk(server, "billing")
    monkeypatch.setenv("ONCEOVER_URL", server.url)
    monkeypatch.setenv("ONCEOVER_API_KEY", desk.key)
    code = "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL))
    names: dict[str, Any] = {"__name__": "manual"}
    program = soon(lambda: exec(code, names))
    assert desk.question()["preview"] == "Refund $40 of order 1042"
    desk.decide()

    def approve_limit() -> Any:
        [action] = until(lambda: [one for one in desk.actions() if one["status"] == "pending" and "to" in one["args"]])
        server.post(f"/approvals/{action['approval_id']}/decision", decision="approve")
        return action

    action = approve_limit()
    [diff] = server.get(f"/approvals/{action['approval_id']}")["evidence"]["diffs"]
    assert (diff["before"], diff["after"]) == ("100", "500")
    program.result(60)
    undo = server.post(f"/actions/{action['id']}/undo")
    approve_limit()
    until(lambda: server.get(f"/runs/{undo['id']}")["status"] == "done")
    assert names["limits"] == {"ann": 100}
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*  # (.*)", code) != []
