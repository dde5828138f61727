import re

import pytest
from conftest import ROOT, Desk, Server, soon


def test_the_manuals_blocks_print_what_their_comments_say(
    server: Server, monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str]
) -> None:
    desk = Desk(server, "billing")
    monkeypatch.setenv("ONCEOVER_URL", server.url)
    monkeypatch.setenv("ONCEOVER_API_KEY", desk.key)
    code = "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL))
    program = soon(lambda: exec(code, {"__name__": "manual"}))
    assert desk.question()["preview"] == "Refund $40 of order 1042"
    desk.decide()
    program.result(60)
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*  # (.*)", code) != []
