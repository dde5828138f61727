from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Literal, TypedDict

Arguments = dict[str, Any]


class _Identified(TypedDict):
    id: str


class Actor(_Identified, total=False):
    """A user of your app."""

    email: str | None
    attributes: dict[str, Any]


class CallOptions(TypedDict, total=False):
    key: str | None
    """Names one action for ever: calling again joins it, or gets its stored result."""
    why: str | None
    """Shown to approvers."""
    session: str | None
    """The calls of one session are one timeline, and one "run" to grants and repeats."""
    actor: Actor | None
    """Whom the call is for."""
    wait_seconds: float | None
    """After this long without a decision, the call is `pending`. Default: it waits as long as it takes."""


class _Named(TypedDict):
    tool: str


class NamedCall(_Named, total=False):
    """A call of a tool of the same guard, named without the app."""

    args: Arguments


class ToolOptions(TypedDict, total=False):
    """Each function is given the call's arguments by name. For an async tool it may be async too."""

    name: str
    """Default: the function's. Rules see APP.NAME."""
    description: str
    """Default: the docstring."""
    input_schema: dict[str, Any]
    """JSON Schema, which an approver's edit must fit too. Default: made from the signature."""
    side_effect: Literal["read", "write"]
    risk_level: Literal["R0", "R1", "R2", "R3"]
    target_key_namespace: str
    target_key_fields: Sequence[str]
    repeatable: bool
    timeout_seconds: float
    idempotent_for_seconds: float
    settles_within_seconds: float
    before: Callable[[Arguments], NamedCall | Awaitable[NamedCall | None] | None]
    """Names the read that shows the target as it is now, for `current_call().before`. A change in it asks again."""
    undo: Callable[[Arguments, Any], NamedCall | Awaitable[NamedCall | None] | None]
    """Is also given the result, and names the call that would reverse this one."""
    check: Callable[[Arguments], Any]
    """Changes nothing. If it raises ToolError, the call fails before anyone is asked. It runs again at the claim."""
    preview: Callable[[Arguments], Any]
    """What the approver is shown. If it has changed by the time of the call, they are asked again."""
    context: Callable[[Arguments], Any]
    """A dict of facts for the rules."""
    needs_approval: bool | Callable[[Arguments], Any]
    reconcile: Callable[[Arguments], Any]
    """Whether an interrupted call happened: `{"happened": True, "result": …}` or `{"happened": False}`."""
    is_definite_error: Callable[[Exception], bool]
    """Whether an error proves that nothing changed, as a ToolError does."""
    ignore: Sequence[str]
    """Parameters that your own code supplies, such as a connection. The server never sees them."""
    wait_seconds: float
    """The default for this tool's calls."""


def check_names(given: object, known: type, where: str) -> None:
    """No key is accepted and then ignored."""
    assert isinstance(given, dict)
    for name in given:
        if name not in known.__annotations__:
            raise TypeError(f"{where} has no option {name!r}. It takes: {', '.join(known.__annotations__)}.")
    seconds = given.get("wait_seconds")
    if seconds is not None and not (isinstance(seconds, int | float) and seconds >= 0):
        raise ValueError(f"wait_seconds must be a number from 0 up, not {seconds!r}.")
