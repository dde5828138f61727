"""What a guarded function does when LangGraph or Pydantic AI calls it. It imports neither of them."""

import hashlib
import json
import sys
from collections import Counter
from collections.abc import Iterable
from contextvars import ContextVar
from functools import cache
from typing import Annotated, Any, NoReturn, cast, get_args, get_origin

from ._errors import GuardError, ToolError
from ._values import choices_of

_PACKAGES = {"agents", "fastmcp", "langchain", "langchain_core", "langgraph", "mcp", "pydantic_ai"}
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


_counts: ContextVar[tuple[object, Counter[str]]] = ContextVar("onceover_counts")


class Step:
    """The tool call or node of a framework that is running now."""

    def __init__(self, execution: object, thread: str | None, call_id: str | None) -> None:
        self.execution = execution
        self.thread = thread
        self.call_id = call_id

    def key_for(self, tool: str, args: dict[str, Any]) -> str | None:
        """The same whenever the framework runs this step again, as it does after a pause or a crash."""
        # Some models number their calls from 1, so an id alone could name another conversation's call.
        if not (self.thread and self.call_id):
            return None
        call = hashlib.sha256(json.dumps([self.thread, self.call_id, tool, args], sort_keys=True).encode()).hexdigest()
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

    def refuse(self, error: GuardError | ToolError) -> NoReturn:
        """Raises an error that is still a GuardError or a ToolError to whoever catches one."""
        if isinstance(error, GuardError) and error.code == "pending":
            self.pause(error)
        kind = self.failure_kind()
        if kind is None:
            raise error
        joint = _joined(cast(Any, type(error)), cast(Any, kind))
        # Neither constructor is run, since each takes other arguments.
        told = joint.__new__(joint, *error.args)
        vars(told).update(vars(error), message=str(error))
        raise told from error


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


class _PydanticAIStep(Step):
    def pause(self, pending: GuardError) -> None:
        raise sys.modules["pydantic_ai"].ApprovalRequired(_waiting_on(pending))

    def failure_kind(self) -> type[Exception] | None:
        return sys.modules["pydantic_ai"].ToolFailed  # type: ignore[no-any-return]

    def is_retry_request(self, error: Exception) -> bool:
        package = sys.modules["pydantic_ai"]
        return isinstance(error, package.ModelRetry | package.ToolFailed)


def current_step(values: Iterable[Any]) -> Step:
    """`values` are the function's arguments."""
    if runs := sys.modules.get("pydantic_ai._run_context"):
        # In earlier releases, only the context that a tool is given has the call's id.
        given = (value for value in values if isinstance(value, runs.RunContext))
        if run := next(given, None) or runs.get_current_run_context():
            return _PydanticAIStep(run, run.conversation_id, run.tool_call_id)
    configs = sys.modules.get("langchain_core.runnables.config")
    config = configs and configs.var_child_runnable_config.get()
    if not config:
        return Step(None, None, None)
    settings = config.get("configurable", {})
    thread = settings.get("thread_id")
    # Outside a tool call, the namespace names the node's task.
    call_id = config.get("metadata", {}).get("lc_tool_call_id") or settings.get("checkpoint_ns")
    return _LangGraphStep(config, None if thread is None else str(thread), call_id)
