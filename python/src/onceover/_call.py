"""What a tool's functions may know of the call that they serve, and the heartbeats that keep its claim."""

import copy
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from ._errors import OnceoverError
from ._options import Actor
from ._server import BlockingLine, Server, run_now


@dataclass(frozen=True)
class Call:
    idempotency_key: str
    """The same for every attempt of one action. Pass it to a receiver that honours such keys."""
    action_id: str
    run_id: str
    attempt: int
    """1 for the first."""
    actor: Actor
    cancelled: threading.Event = field(default_factory=threading.Event)
    """Set once the run is cancelled, or `timeout_seconds` have passed. A long function should then stop."""
    _target: dict[str, Any] | None = field(default=None, repr=False)

    @property
    def before(self) -> Any:
        """What the tool's `before` read, as JSON. Raises if the read failed, so that None is never a guess."""
        if self._target is None:
            where = "check, preview, context, needs_approval and undo"
            raise RuntimeError(f"current_call().before works only in the {where} of a tool that has before.")
        if "error" in self._target:
            raise RuntimeError(f"The target could not be read. {self._target['error']}")
        return copy.deepcopy(self._target["value"])


_current: ContextVar[Call] = ContextVar("onceover_call")


def current_call() -> Call:
    """The call that is being made, from inside a guarded function or one of its options."""
    try:
        return _current.get()
    except LookupError:
        raise RuntimeError("current_call() works only inside a guarded function or one of its options.") from None


@contextmanager
def serving(call: dict[str, Any], target: dict[str, Any] | None = None) -> Iterator[Call]:
    about = call["idempotency_key"], call["id"], call["run_id"], call["attempt_count"], call["actor"]
    current = Call(*about, _target=target)
    token = _current.set(current)
    try:
        yield current
    finally:
        _current.reset(token)


@contextmanager
def heartbeats(server: Server, call: Call, claim_id: str, lease_seconds: float, timeout: float) -> Iterator[None]:
    """On a thread even for an async function, which may block its event loop for longer than the lease."""
    ended = threading.Event()
    every = min(lease_seconds, timeout) / 3
    deadline = time.monotonic() + timeout

    def tell(what: str, **more: str) -> None:
        line = BlockingLine()
        # If the lease lapses, the function's own report still settles the call.
        with line.client, suppress(OnceoverError):
            body = {"claim_id": claim_id, **more}
            if run_now(server.ask(line, f"/{call.action_id}/{what}", body, 0, lease_seconds))["is_cancelled"]:
                call.cancelled.set()

    def beat() -> None:
        while not ended.wait(min(every, deadline - time.monotonic())):
            if time.monotonic() >= deadline:
                tell("report", outcome="lost", error=f"No answer came in {timeout} s.")
                return call.cancelled.set()
            tell("heartbeat")

    threading.Thread(target=beat, name="onceover-heartbeat", daemon=True).start()
    try:
        yield
    finally:
        ended.set()
