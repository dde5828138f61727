import asyncio
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
from conftest import KEY, ROOT, Desk, Relay, Server, free_port, soon, until

from onceover import Guard, GuardError, OnceoverError, ToolError, current_call


class Bank:
    """Each test of `bank` runs twice: with a plain function, and with an async one."""

    def __init__(self, is_async: bool) -> None:
        self.is_async = is_async
        self.paid: list[int] = []

    def tool(self, guard: Guard, then: Callable[[], Any] = lambda: "paid", **options: Any) -> Callable[..., Any]:
        def pay(amount: int) -> Any:
            self.paid.append(amount)
            return then()

        async def pay_async(amount: int) -> Any:
            await asyncio.sleep(0)
            return pay(amount)

        guarded: Any = guard.tool(**{"name": "pay", **options})(pay_async if self.is_async else pay)

        def call(amount: int, **given: Any) -> Any:
            with guard.options(**given):
                return asyncio.run(guarded(amount)) if self.is_async else guarded(amount)

        return call


@pytest.fixture(params=["plain", "async"])
def bank(request: pytest.FixtureRequest) -> Bank:
    return Bank(request.param == "async")


def code_of(call: Callable[[], Any]) -> str:
    with pytest.raises(GuardError) as raised:
        call()
    return raised.value.code


def fail(error: BaseException) -> Callable[..., Any]:
    def throw(*_: Any) -> None:
        raise error

    return throw


def test_waits_for_approval_and_shows_why(desk: Desk, bank: Bank) -> None:
    pay = bank.tool(desk.guard, preview=lambda args: f"Pay {args['amount']}.")
    call = soon(lambda: pay(20, why="It came broken.", session="chat-1"))
    question = desk.question()
    assert (question["tool"], question["preview"], question["why"]) == (f"{desk.app}.pay", "Pay 20.", "It came broken.")
    assert bank.paid == []
    desk.decide()
    assert (call.result(60), bank.paid) == ("paid", [20])
    [recorded] = desk.server.get("/guard/calls", app=desk.app, session="chat-1")["calls"]
    assert (recorded["status"], recorded["result"], recorded["origin"]) == ("succeeded", "paid", "guard")


def test_an_allowed_write_takes_two_requests(relay: Relay, bank: Bank) -> None:
    bank.tool(Guard(url=relay.url, api_key=KEY, app="quick"), name="allowed")(1)
    assert relay.seen == ["calls", "report"]


def test_runs_the_edited_arguments(desk: Desk, bank: Bank) -> None:
    call = soon(lambda: bank.tool(desk.guard, preview=lambda args: f"Pay {args['amount']}.")(20))
    desk.decide("edit", args={"amount": 5})
    call.result(60)
    assert bank.paid == [5]


@pytest.mark.parametrize(
    ("decision", "code", "said"),
    [
        ({"decision": "reject", "comment": "Too much."}, "rejected", "Too much."),
        ({"decision": "respond", "value": "Use a voucher."}, "answered", "Use a voucher."),
    ],
)
def test_a_refusal_says_why(desk: Desk, bank: Bank, decision: dict[str, str], code: str, said: str) -> None:
    call = soon(lambda: bank.tool(desk.guard)(20))
    desk.decide(**decision)
    error = pickle.loads(pickle.dumps(call.exception(60)))
    assert (type(error), error.code, bank.paid) == (GuardError, code, [])
    assert said in str(error)


def test_policy_sees_the_arguments_and_the_context(desk: Desk, bank: Bank) -> None:
    assert code_of(lambda: bank.tool(desk.guard, name="forbidden")(1)) == "denied"
    small = bank.tool(desk.guard, name="small", context=lambda _: {"region": "eu"}, wait_seconds=0)
    small(50)
    assert code_of(lambda: small(51)) == "pending"
    for amount, asks in enumerate([True, lambda _: None, fail(KeyError())]):
        pay = bank.tool(desk.guard, name="allowed", needs_approval=asks, wait_seconds=0)
        assert code_of(lambda: pay(amount)) == "pending"  # noqa: B023
    assert bank.paid == [50]


def test_one_key_is_one_action(desk: Desk, bank: Bank) -> None:
    pay = bank.tool(desk.guard)
    assert [code_of(lambda: pay(20, key="k", wait_seconds=0.05)) for _ in range(2)] == ["pending", "pending"]
    racers = [soon(lambda: pay(20, key="k")) for _ in range(4)]
    desk.decide()
    assert [racer.result(60) for racer in racers] == ["paid"] * 4
    assert (pay(20, key="k"), bank.paid, desk.statuses()) == ("paid", [20], ["succeeded"])
    with pytest.raises(OnceoverError) as raised:
        pay(21, key="k")
    assert raised.value.code == "conflict"


def test_with_no_key_an_equal_open_call_is_joined(desk: Desk, bank: Bank) -> None:
    pay = bank.tool(desk.guard)
    assert code_of(lambda: pay(20, wait_seconds=0)) == "pending"
    desk.decide()
    assert (pay(20), desk.statuses()) == ("paid", ["succeeded"])


def test_a_changed_preview_asks_again(desk: Desk) -> None:
    bank, balance = Bank(False), [100]
    call = soon(lambda: bank.tool(desk.guard, preview=lambda _: f"Balance: {balance[0]}")(20))
    first = desk.question()
    balance[0] = 10
    desk.decide()
    until(lambda: desk.question()["id"] != first["id"])
    assert (desk.question()["preview"], bank.paid) == ("Balance: 10", [])
    desk.decide()
    assert call.result(60) == "paid"


def test_only_proof_makes_a_write_fail(desk: Desk, bank: Bank) -> None:
    refusing = bank.tool(desk.guard, fail(ToolError("No such order.")), name="allowed")
    for _ in range(2):
        with pytest.raises(ToolError, match=r"^No such order\.$"):
            refusing(1, key="refused")
    with pytest.raises(KeyError):
        bank.tool(desk.guard, fail(KeyError()), name="allowed", is_definite_error=lambda _: True)(2)
    with pytest.raises(GuardError, match="may or may not have happened") as raised:
        bank.tool(desk.guard, fail(TimeoutError()), name="allowed")(3)
    assert (raised.value.code, type(raised.value.__cause__)) == ("uncertain", TimeoutError)
    assert code_of(lambda: bank.tool(desk.guard, name="allowed")(3)) == "uncertain"
    assert (bank.paid, desk.statuses()) == ([1, 2, 3], ["failed", "failed", "uncertain"])


def test_a_read_raises_its_own_error(desk: Desk, bank: Bank) -> None:
    with pytest.raises(KeyError):
        bank.tool(desk.guard, fail(KeyError()), side_effect="read")(1)
    assert desk.statuses() == ["failed"]


def test_an_idempotent_tool_is_sent_again_with_the_same_key(desk: Desk, bank: Bank) -> None:
    keys: list[str] = []

    def flaky() -> int:
        keys.append(current_call().idempotency_key)
        if len(keys) == 1:
            raise ConnectionError
        return current_call().attempt

    assert bank.tool(desk.guard, flaky, name="allowed", idempotent_for_seconds=600)(1) == 2
    assert keys[0] == keys[1]


def test_reconcile_finds_an_interrupted_call(desk: Desk, bank: Bank) -> None:
    def look(args: dict[str, Any]) -> dict[str, Any]:
        return {"happened": args["amount"] in bank.paid, "result": "found"}

    async def look_async(args: dict[str, Any]) -> dict[str, Any]:
        return look(args)

    finding = {"reconcile": look_async if bank.is_async else look, "settles_within_seconds": 0}
    assert bank.tool(desk.guard, fail(TimeoutError()), name="allowed", **finding)(7) == "found"
    assert bank.paid == [7]


@pytest.mark.parametrize(
    ("name", "lose"), [("allowed", ["calls", "report"]), ("pay", ["calls", "wait", "claim", "report"])]
)
def test_lost_replies_make_no_second_call(desk: Desk, relay: Relay, bank: Bank, name: str, lose: list[str]) -> None:
    relay.lose = list(lose)
    call = soon(lambda: bank.tool(Guard(url=relay.url, api_key=KEY, app=desk.app), name=name)(20))
    if name == "pay":
        until(lambda: relay.seen.count("calls") == 2)
        desk.decide()
    assert (call.result(60), bank.paid, desk.statuses()) == ("paid", [20], ["succeeded"])
    assert set(relay.lose) <= {"wait"}


def test_heartbeats_outlast_the_lease_and_pass_on_a_cancel(desk: Desk, relay: Relay, bank: Bank) -> None:
    guard = Guard(url=relay.url, api_key=KEY, app=desk.app, lease_seconds=1.5)
    # It blocks, even in the async function.
    call = soon(lambda: bank.tool(guard, lambda: current_call().cancelled.wait(60), name="allowed")(1))
    until(lambda: relay.seen.count("heartbeat") >= 4)
    assert desk.statuses() == ["dispatched"]
    desk.server.post(f"/runs/{desk.actions()[0]['run_id']}/cancel")
    assert (call.result(60), desk.statuses()) == (True, ["succeeded"])


def test_a_call_past_its_timeout_is_uncertain_until_it_returns(desk: Desk) -> None:
    def slow() -> str:
        current_call().cancelled.wait(60)
        until(lambda: desk.statuses() == ["uncertain"])
        return "late"

    assert Bank(False).tool(desk.guard, slow, name="allowed", timeout_seconds=0.3)(1) == "late"
    assert desk.statuses() == ["succeeded"]


def test_check_refuses_before_anyone_is_asked(desk: Desk, bank: Bank) -> None:
    with pytest.raises(ToolError, match="Already refunded"):
        bank.tool(desk.guard, check=fail(ToolError("Already refunded.")))(1)
    assert (bank.paid, [action["approval_id"] for action in desk.actions()]) == ([], [None])


def test_a_cancelled_task_leaves_its_call_uncertain(desk: Desk) -> None:
    @desk.guard.tool
    async def allowed() -> None:
        started.set()
        await asyncio.Event().wait()

    async def main() -> None:
        task = asyncio.ensure_future(allowed())
        await asyncio.to_thread(started.wait)
        task.cancel()
        await task

    started = threading.Event()
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(main())
    until(lambda: desk.statuses() == ["uncertain"])


def test_a_caller_killed_after_the_effect_is_not_repeated(desk: Desk, tmp_path: Path) -> None:
    program = f"""
import os
from onceover import Guard
guard = Guard(app={desk.app!r}, lease_seconds=1)
@guard.tool
def allowed():
    with open("effects", "a") as effects: effects.write("paid")
    os._exit(9)
with guard.options(key="k"): allowed()
"""
    env = {"PYTHONPATH": str(ROOT / "python/src"), "ONCEOVER_URL": desk.server.url, "ONCEOVER_API_KEY": desk.key}
    runs = [subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=env, capture_output=True) for _ in "12"]
    assert [run.returncode for run in runs] == [9, 1]
    assert b"may or may not have happened" in runs[1].stderr
    assert ((tmp_path / "effects").read_text(), desk.statuses()) == ("paid", ["uncertain"])


def test_a_wait_and_a_report_outlive_the_server(desk: Desk) -> None:
    bank, server = Bank(False), desk.server

    def crash() -> str:
        server.kill()
        return "paid"

    call = soon(lambda: bank.tool(desk.guard, crash)(20))
    approval = desk.question()
    server.kill()
    server.start()
    server.post(f"/approvals/{approval['id']}/decision", decision="approve")
    until(lambda: server.process.returncode)
    server.start()
    assert (call.result(60), bank.paid, desk.statuses()) == ("paid", [20], ["succeeded"])


def test_with_no_server_nothing_is_made(bank: Bank) -> None:
    guard = Guard(url=f"http://127.0.0.1:{free_port()}", api_key=KEY, app="lonely")
    with pytest.raises(OnceoverError, match="Check that it is running") as raised:
        bank.tool(guard, name="allowed")(1)
    assert (raised.value.code, bank.paid) == ("server_unreachable", [])
    assert KEY not in repr(raised.value)


def test_a_key_acts_only_as_its_own_app(desk: Desk) -> None:
    bank = Bank(False)
    for key, code in [(desk.key, "forbidden"), ("ook_wrong", "unauthorized")]:
        with pytest.raises(OnceoverError) as raised:
            bank.tool(Guard(url=desk.server.url, api_key=key, app="other"), name="allowed")(1)
        assert (raised.value.code, bank.paid) == (code, [])


def test_acts_for_a_user_of_the_app(server: Server) -> None:
    pay = Bank(False).tool(Guard(url=server.url, api_key=KEY, app="shop"), lambda: current_call().actor, name="allowed")
    assert pay(1, actor={"id": "ann"})["id"] == "ann"


def test_a_result_that_cannot_be_stored_still_succeeds(desk: Desk) -> None:
    for amount, result in enumerate([object(), "x" * 9_000_000, "\ud800", float("nan")]):
        assert Bank(False).tool(desk.guard, lambda: result, name="allowed")(amount) is result  # noqa: B023
    assert desk.statuses() == ["succeeded"] * 4


def test_a_call_inside_another_does_not_take_its_key(desk: Desk) -> None:
    bank = Bank(False)
    inner = bank.tool(desk.guard, name="allowed")
    assert bank.tool(desk.guard, lambda: inner(2), name="allowed")(1, key="outer") == "paid"
    assert bank.paid == [1, 2]


def test_misuse_is_named_at_once(guard: Guard, monkeypatch: pytest.MonkeyPatch) -> None:
    def plain(amount: int) -> None: ...
    async def later(args: Any) -> None: ...
    def generator() -> Any:
        yield

    monkeypatch.delenv("ONCEOVER_URL", raising=False)
    loose: Any = guard
    misuses: list[tuple[Callable[[], Any], str]] = [
        (lambda: Guard(app="a"), "set ONCEOVER_URL"),
        (lambda: Guard(app="a", url="localhost:4680", api_key="k"), "http://"),
        (lambda: Guard(app="a", url="http://h", api_key=""), "ONCEOVER_API_KEY"),
        (lambda: Guard(app="a.b", url="http://h", api_key="k"), "app must be"),
        (lambda: loose.tool(previews=str), "no option 'previews'"),
        (lambda: loose.tool("refund"), "give a name as"),
        (lambda: loose.tool(preview="Pay")(plain), "preview must be a function"),
        (lambda: guard.tool(preview=later)(plain), "preview is async"),
        (lambda: guard.tool(ignore=["db"])(plain), "not a parameter"),
        (lambda: guard.tool(generator), "generator"),
        (lambda: guard.tool(lambda: 1), "cannot name a tool"),
        (lambda: guard.options(wait_seconds=-1).__enter__(), "from 0 up"),
        (lambda: loose.tool(plain)(), "missing a required argument"),
        (current_call, "only inside"),
    ]
    for misuse, message in misuses:
        with pytest.raises(Exception, match=message):
            misuse()
