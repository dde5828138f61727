import asyncio
import subprocess
import sys
from datetime import date
from decimal import Decimal
from typing import Any

import pytest
from conftest import ROOT, Desk, soon, until
from pydantic import SecretStr

from onceover import Guard, NamedCall, ToolError, current_call


class Notes:
    """A read, and a write that undoes itself. Policy allows the write if it is named `allowed`."""

    def __init__(self, is_async: bool) -> None:
        self.is_async = is_async
        self.texts = {"a": "old"}
        self.written: list[str] = []

    def tool(self, guard: Guard, name: str = "allowed", **options: Any) -> Any:
        def get(note: str) -> str | None:
            return self.texts.get(note)

        def put(note: str, text: str, tag: str = "none") -> str:
            self.written.append(text)
            self.texts[note] = text
            return "saved"

        def before(args: dict[str, Any]) -> NamedCall:
            return {"tool": "get", "args": {"note": args["note"]}}

        def undo(args: dict[str, Any], result: str) -> NamedCall:
            assert result == "saved"
            return {"tool": name, "args": {"note": args["note"], "text": current_call().before}}

        async def get_async(note: str) -> str | None:
            await asyncio.sleep(0)
            return get(note)

        async def put_async(note: str, text: str, tag: str = "none") -> str:
            await asyncio.sleep(0)
            return put(note, text)

        async def before_async(args: dict[str, Any]) -> NamedCall:
            return before(args)

        async def undo_async(args: dict[str, Any], result: str) -> NamedCall:
            return undo(args, result)

        read: Any = get_async if self.is_async else get
        write: Any = put_async if self.is_async else put
        hooks = {"before": before_async, "undo": undo_async} if self.is_async else {"before": before, "undo": undo}
        guard.tool(read, name="get", side_effect="read")
        guarded = guard.tool(write, name=name, **{**hooks, **options})
        return (lambda *args: asyncio.run(guarded(*args))) if self.is_async else guarded


@pytest.fixture(params=["plain", "async"])
def notes(request: pytest.FixtureRequest) -> Notes:
    return Notes(request.param == "async")


def writes(desk: Desk) -> list[dict[str, Any]]:
    return [action for action in desk.actions() if action["side_effect"] == "write"]


def undo_first(desk: Desk) -> str:
    first = next(action for action in writes(desk) if action["status"] == "succeeded")
    return str(desk.server.post(f"/actions/{first['id']}/undo")["id"])


def ending(desk: Desk, run_id: str) -> str:
    return str(until(lambda: {desk.server.get(f"/runs/{run_id}")["status"]} & {"done", "failed"}).pop())


def test_before_is_checked_and_shown_and_a_change_asks_again(desk: Desk, notes: Notes) -> None:
    def check(args: dict[str, Any]) -> None:
        if current_call().before is None:
            raise ToolError("No such note.")

    def preview(args: dict[str, Any]) -> Any:
        return {"diffs": [{"path": args["note"], "before": current_call().before, "after": args["text"]}]}

    put = notes.tool(desk.guard, "put", check=check, preview=preview)
    with pytest.raises(ToolError, match="No such note"):
        put("b", "mine")
    call = soon(lambda: put("a", "mine"))
    assert (desk.question()["evidence"]["diffs"][0]["before"], desk.question()["can_undo"]) == ("old", True)
    notes.texts["a"] = "theirs"
    desk.decide()
    assert (desk.question()["evidence"]["diffs"][0]["before"], notes.written) == ("theirs", [])
    desk.decide("edit", args={"note": "a", "text": "edited", "tag": "none"})
    assert call.result(60) == "saved"

    run = undo_first(desk)
    assert desk.question()["args"] == {"note": "a", "text": "theirs", "tag": "none"}
    desk.decide()
    assert (ending(desk, run), notes.written) == ("done", ["edited", "theirs"])


def test_one_of_two_guards_makes_an_allowed_undo_unasked(desk: Desk, notes: Notes) -> None:
    notes.tool(Guard(url=desk.server.url, api_key=desk.key, app=desk.app))
    notes.tool(desk.guard)("a", "mine")
    assert (ending(desk, undo_first(desk)), notes.written) == ("done", ["mine", "old"])
    made, undo = writes(desk)
    assert (made["undone_by"], undo["undoes"]) == (undo["id"], made["id"])


def test_an_undo_asks_if_its_target_has_changed(desk: Desk, notes: Notes) -> None:
    notes.tool(desk.guard)("a", "mine")
    notes.texts["a"] = "theirs"
    run = undo_first(desk)
    assert "The target has changed since" in " ".join(desk.question()["reasons"])
    desk.decide()
    assert (ending(desk, run), notes.texts["a"]) == ("done", "old")


def test_before_cannot_name_a_write_and_its_failure_is_not_none(desk: Desk, notes: Notes) -> None:
    def check(args: dict[str, Any]) -> bool:
        return current_call().before is not None

    put = notes.tool(desk.guard, before=lambda args: {"tool": "allowed", "args": args}, check=check)
    call = soon(lambda: put("a", "mine"))
    assert "is not a tool of this guard with side_effect" in str(desk.question())
    desk.decide()
    call.result(60)
    assert (notes.written, writes(desk)[0]["can_undo"]) == (["mine"], False)


@pytest.mark.parametrize(
    ("named", "warning"),
    [
        (None, ""),
        ("allowed", "must return"),
        ({"tool": "no such name"}, "must return"),
        ({"tool": "allowed", "args": {"note": "a"}}, "needs the argument text"),
        ({"tool": "allowed", "args": {"note": "a", "text": SecretStr("hush")}}, "hold a secret"),
        ({"tool": "allowed", "args": {"note": "a", "text": "x" * 20_000_000}}, ""),
    ],
    ids=["none", "text", "name", "missing", "secret", "huge"],
)
def test_a_call_with_no_usable_undo_still_succeeds(
    desk: Desk, caplog: pytest.LogCaptureFixture, named: Any, warning: str
) -> None:
    assert Notes(False).tool(desk.guard, undo=lambda *_: named)("a", "mine") == "saved"
    assert [(one["status"], one["result"], one["can_undo"]) for one in writes(desk)] == [("succeeded", "saved", False)]
    assert warning in caplog.text if warning else not caplog.text


def test_an_async_undo_gets_its_types_and_the_apps_loop(desk: Desk) -> None:
    seen = []

    @desk.guard.tool(undo=lambda args, _: {"tool": "allowed", "args": {**args, "amount": -args["amount"]}})
    async def allowed(amount: Decimal, /, *, day: date) -> None:
        seen.append((amount, day, asyncio.get_running_loop()))

    async def main() -> None:
        await allowed(Decimal("0.1"), day=date(2030, 1, 2))
        assert await asyncio.to_thread(lambda: ending(desk, undo_first(desk))) == "done"
        assert seen[1:] == [(Decimal("-0.1"), date(2030, 1, 2), asyncio.get_running_loop())]

    asyncio.run(main())


def test_a_cancel_while_the_undo_is_named_leaves_a_success(desk: Desk) -> None:
    async def undo(args: dict[str, Any], result: None) -> None:
        raise asyncio.CancelledError

    @desk.guard.tool(undo=undo)
    async def allowed() -> None: ...

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(allowed())
    assert [(one["status"], one["can_undo"]) for one in writes(desk)] == [("succeeded", False)]


def test_a_process_exits_and_a_later_one_makes_its_undo(desk: Desk) -> None:
    program = f"""
from onceover import Guard
guard = Guard(app="{desk.app}")
guard.tool(lambda seat: None, name="allowed", undo=lambda args, _: dict(tool="release", args=args))("12A")
"""
    env = {"PYTHONPATH": str(ROOT / "python/src"), "ONCEOVER_URL": desk.server.url, "ONCEOVER_API_KEY": desk.key}
    subprocess.run([sys.executable, "-c", program], env=env, check=True, timeout=60)
    run = undo_first(desk)
    released: list[str] = []
    desk.guard.tool(lambda seat: released.append(seat), name="release", undo=lambda *_: None)
    desk.decide()
    assert (ending(desk, run), released) == ("done", ["12A"])
