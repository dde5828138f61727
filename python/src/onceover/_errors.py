import json
from typing import Any, Literal

GuardCode = Literal["rejected", "denied", "expired", "answered", "uncertain", "pending"]


class OnceoverError(Exception):
    """The server refused a request or gave no answer. `code` is one of the API's error codes."""

    def __init__(self, code: str, message: str, details: dict[str, Any] | None = None) -> None:
        # All of them, so that the error survives pickling.
        Exception.__init__(self, code, message, details)
        self.code = code
        self.message = message
        self.details = details or {}

    def __str__(self) -> str:
        return self.message


class GuardError(Exception):
    """A guarded call gave no result. `code` says why, and the message is worded so that a model can be given it."""

    def __init__(self, code: GuardCode, call: dict[str, Any]) -> None:
        Exception.__init__(self, code, call)
        self.code: GuardCode = code
        self.call = call
        """The call as the server has it."""
        self.action_id: str = call["id"]
        self.approval_id: str | None = call["approval_id"]
        self.url: str | None = call["url"]
        """Where a person can decide or resolve the call, if it waits for one."""
        self.value: Any = call["result"]
        """For `answered`: what a person gave in place of a result."""
        self.message = _refusal_text(code, call)

    def __str__(self) -> str:
        return self.message


def _refusal_text(code: GuardCode, call: dict[str, Any]) -> str:
    tool, result = call["tool"], call["result"]
    cause = f"{call['error']['message'].removesuffix('.')}." if call["error"] else ""
    if code == "answered":
        answer = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
        return f"{tool} was not called. A person answered in its place: {answer}"
    if code == "uncertain":
        return f"{tool} may or may not have happened, so do not call it again. {cause}"
    if code != "pending":
        return f"{tool} was not called. {cause}"
    state = "waits for a person's approval" if call["status"] == "pending" else "has not finished"
    where = f" It is at {call['url']}" if call["url"] else ""
    return f"{tool} {state}. Make the same call again later to get its result.{where}"


class ToolError(Exception):
    """Raise it from a tool to say that the call was refused and changed nothing. Any other error proves nothing."""
