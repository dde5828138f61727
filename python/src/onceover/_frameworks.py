"""What a guarded function does when LangGraph or Pydantic AI calls it. It imports neither of them."""

import dataclasses
import hashlib
import json
import re
import sys
from collections import Counter
from collections.abc import Iterable
from contextvars import ContextVar
from functools import cache
from typing import Annotated, Any, NoReturn, cast, get_args, get_origin

from ._errors import GuardError, ToolError
from ._values import choices_of, to_json

_PACKAGES = {"agents", "fastmcp", "langchain", "langchain_core", "langgraph", "mcp", "pydantic_ai"}
_BLOCKS = ("text", "image", "image_url", "file")
_INJECTED = {
    "BaseCallbackManager",
    "BaseRunManager",
    "Context",
    "InjectedToolArg",
    "RunContext",
    "RunContextWrapper",
    "RunnableConfig",
    "Runtime",
    "ToolRuntime",
}


def is_injected(hint: Any, value: Any) -> bool:
    """Whether a framework supplies this parameter, and not the model."""
    marks = get_args(hint)[1:] if get_origin(hint) is Annotated else ()
    named = [get_origin(choice) or choice for choice in choices_of(hint)]
    kinds = [each if isinstance(each, type) else type(each) for each in (*marks, *named, value)]
    return any(
        base.__name__ in _INJECTED and base.__module__.partition(".")[0] in _PACKAGES
        for kind in kinds
        for base in kind.__mro__
    )


# A provider's own ids are random, but some models count theirs from 0 in every reply.
_RANDOM_ID = re.compile(r"(?=\w*\d[a-z])[a-z\d]{16,}$|[a-f\d]{8}(-[a-f\d]{4}){3}-[a-f\d]{12}$", re.IGNORECASE)

_counts: ContextVar[tuple[object, Counter[str]]] = ContextVar("onceover_counts")


class Step:
    """The tool call or node of a framework that is running now."""

    def __init__(self, execution: object, thread: str | None, call_id: str | None, place: str | None = None) -> None:
        self.execution = execution
        self.thread = thread
        self.call_id = call_id
        # Where in the conversation the call stands, which tells two calls with one id apart.
        self.place = None if call_id and _RANDOM_ID.search(call_id) else place

    def key_for(self, tool: str, args: dict[str, Any]) -> str | None:
        """The same whenever the framework runs this step again, as it does after a pause or a crash."""
        # Some models number their calls from 1, so an id alone could name another conversation's call.
        if not (self.thread and self.call_id):
            return None
        parts = [self.thread, self.call_id, self.place, tool, args]
        call = hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
        # A step that makes the same call twice means two calls.
        execution, counts = _counts.get((None, Counter()))
        if execution is not self.execution:
            counts = Counter()
            _counts.set((self.execution, counts))
        counts[call] += 1
        return f"{call}:{counts[call]}"

    def pause(self, pending: GuardError) -> None:
        """Raises the framework's own pause, if the run can be resumed."""

    def failure_kind(self) -> type[Exception] | None:
        """The error whose `message` the framework gives to the model."""

    def is_retry_request(self, error: Exception) -> bool:
        """Whether the tool raised this to tell the model of a failure."""
        return False

    def answers_model(self, caller: str) -> bool:
        """Whether what is returned to this module goes straight to the model."""
        return False

    def told(self, result: Any, edit: dict[str, Any]) -> Any:
        """A result, with the notice of an edit where the model will read it."""
        try:
            text = result if isinstance(result, str) else json.dumps(to_json(result), ensure_ascii=False)
        except Exception:
            text = str(result)
        return f"{_notice(edit)}\n{text}"

    def refuse(self, error: GuardError | ToolError, edit: dict[str, Any] | None) -> NoReturn:
        """Raises an error that is still a GuardError or a ToolError to whoever catches one."""
        if isinstance(error, GuardError) and error.code == "pending":
            self.pause(error)
        kind = self.failure_kind()
        if kind is None:
            raise error
        joint = _joined(cast(Any, type(error)), cast(Any, kind))
        # Neither constructor is run, since each takes other arguments.
        told = joint.__new__(joint, *error.args)
        vars(told).update(vars(error), message=str(error) if edit is None else f"{_notice(edit)}\n{error}")
        raise told from error


def _notice(edit: dict[str, Any]) -> str:
    args = json.dumps(edit, ensure_ascii=False, separators=(",", ":"))
    return f"[Onceover] A person changed this call's arguments to {args}. Do not retry the original call."


@cache
def _joined(ours: Any, theirs: Any) -> type[Exception]:
    return ours if issubclass(ours, theirs) else type(ours.__name__, (ours, theirs), {})


def _waiting_on(pending: GuardError) -> dict[str, Any]:
    return {name: pending.call[name] for name in ("id", "approval_id", "tool", "args", "url")}


class _LangGraphStep(Step):
    def pause(self, pending: GuardError) -> None:
        if self.thread is None or "langgraph.types" not in sys.modules:
            return
        # It returns once for each earlier resume, none of which was a decision.
        while True:
            sys.modules["langgraph.types"].interrupt(_waiting_on(pending))

    def failure_kind(self) -> type[Exception] | None:
        # By default, a ToolNode lets any other error end the run.
        return getattr(sys.modules.get("langgraph.prebuilt.tool_node"), "ToolInvocationError", None)

    def is_retry_request(self, error: Exception) -> bool:
        tools = sys.modules.get("langchain_core.tools.base")
        return tools is not None and isinstance(error, tools.ToolException)

    def answers_model(self, caller: str) -> bool:
        return caller.startswith("langchain_core.tools.")

    def told(self, result: Any, edit: dict[str, Any]) -> Any:
        messages, types = sys.modules["langchain_core.messages.tool"], sys.modules.get("langgraph.types")
        if isinstance(result, messages.ToolMessage):
            return result.model_copy(update={"content": self.told(result.content, edit)})
        if types and isinstance(result, types.Command):
            if not (isinstance(result.update, dict) and isinstance(result.update.get("messages"), list)):
                return result
            told = [self.told(one, edit) if hasattr(one, "tool_call_id") else one for one in result.update["messages"]]
            return dataclasses.replace(result, update={**result.update, "messages": told})
        # Content and an artifact.
        if isinstance(result, tuple) and len(result) == 2:
            return self.told(result[0], edit), result[1]
        if isinstance(result, list) and result:
            if all(isinstance(one, messages.ToolOutputMixin) for one in result):
                return [self.told(one, edit) for one in result]
            if all(isinstance(one, dict) and one.get("type") in _BLOCKS for one in result):
                return [{"type": "text", "text": _notice(edit)}, *result]
        return super().told(result, edit)


class _PydanticAIStep(Step):
    def pause(self, pending: GuardError) -> None:
        raise sys.modules["pydantic_ai"].ApprovalRequired(_waiting_on(pending))

    def failure_kind(self) -> type[Exception] | None:
        return sys.modules["pydantic_ai"].ToolFailed  # type: ignore[no-any-return]

    def is_retry_request(self, error: Exception) -> bool:
        package = sys.modules["pydantic_ai"]
        return isinstance(error, package.ModelRetry | package.ToolFailed)

    def answers_model(self, caller: str) -> bool:
        # It runs a plain function on a thread of anyio's.
        return caller.partition(".")[0] in ("pydantic_ai", "anyio")

    def told(self, result: Any, edit: dict[str, Any]) -> Any:
        if isinstance(result, sys.modules["pydantic_ai"].ToolReturn):
            return dataclasses.replace(result, return_value=self.told(result.return_value, edit))
        parts = result if isinstance(result, list) else [result]
        # Such as an image, which must not become text.
        if any(type(part).__module__ == "pydantic_ai.messages" for part in parts):
            return [_notice(edit), *parts]
        return super().told(result, edit)


def current_step(values: Iterable[Any]) -> Step:
    """`values` are the function's arguments."""
    if runs := sys.modules.get("pydantic_ai._run_context"):
        # In earlier releases, only the context that a tool is given has the call's id.
        given = (value for value in values if isinstance(value, runs.RunContext))
        if run := next(given, None) or runs.get_current_run_context():
            replies = (str(one.timestamp.timestamp()) for one in reversed(run.messages) if one.kind == "response")
            return _PydanticAIStep(run, run.conversation_id, run.tool_call_id, next(replies, None))
    configs = sys.modules.get("langchain_core.runnables.config")
    config = configs and configs.var_child_runnable_config.get()
    if not config:
        return Step(None, None, None)
    settings = config.get("configurable", {})
    thread = settings.get("thread_id")
    # Outside a tool call, the namespace names the node's task.
    call_id = config.get("metadata", {}).get("lc_tool_call_id") or settings.get("checkpoint_ns")
    return _LangGraphStep(config, None if thread is None else str(thread), call_id, settings.get("checkpoint_ns"))
