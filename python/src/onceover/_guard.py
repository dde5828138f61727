import asyncio
import functools
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeVar, cast, overload

from ._errors import GuardError, OnceoverError, ToolError
from ._exchange import Exchange
from ._frameworks import Step, current_step
from ._options import CallOptions, ToolOptions, check_names
from ._server import AsyncLine, BlockingLine, Line, Server, ThreadLine, run_now
from ._signature import Binding, Signature
from ._tools import TOOL_NAME, Tool, Tools
from ._undos import EVERY_SECONDS, UndoWatch
from ._values import to_json

if TYPE_CHECKING:
    from typing_extensions import Unpack

Function = TypeVar("Function", bound=Callable[..., Any])

_FUNCTIONS = ("before", "undo", "check", "preview", "context", "needs_approval", "reconcile", "is_definite_error")
# The options that are acted on here. The rest are declared to the server.
_LOCAL = (*_FUNCTIONS, "ignore", "wait_seconds")
# Long enough to join an equal read that is under way. Nobody waits for an approval of one.
_READ_SECONDS = 5


class Guard:
    """Puts this process's functions behind an Onceover server's policy and approvals.

    Rules name a tool APP.NAME. `url` and `api_key` default to ONCEOVER_URL and ONCEOVER_API_KEY. If this process is
    silent for `lease_seconds` during a call, the server takes it for dead.
    """

    def __init__(
        self, *, app: str, url: str | None = None, api_key: str | None = None, lease_seconds: float = 15
    ) -> None:
        url = (os.environ.get("ONCEOVER_URL", "") if url is None else url).strip()
        api_key = (os.environ.get("ONCEOVER_API_KEY", "") if api_key is None else api_key).strip()
        if not re.match(r"https?://[^/\s]", url, re.IGNORECASE):
            raise _misuse("Give url, or set ONCEOVER_URL, to the server's address, as in http://127.0.0.1:4680.")
        if not re.fullmatch(r"[\x21-\x7e]+", api_key):
            raise _misuse("Give api_key, or set ONCEOVER_API_KEY, to a key with no space in it.")
        if not re.fullmatch(r"[\w-]{1,64}", app, re.ASCII):
            raise _misuse(f"app must be 1 to 64 letters, digits, - or _, not {app!r}.")
        if not lease_seconds > 0:
            raise _misuse("lease_seconds must be more than 0.")
        self.app = app
        self._server = Server(url, api_key)
        self._lease_seconds = lease_seconds
        self._options: ContextVar[CallOptions] = ContextVar("onceover_options")
        self._tools = Tools(app, self._read)
        self._undos: UndoWatch | None = None
        self._loop: asyncio.AbstractEventLoop | None = None

    @contextmanager
    def options(self, **options: "Unpack[CallOptions]") -> Iterator[None]:
        """Applies to the guarded calls that are made inside the block, by your code or by an agent."""
        check_names(options, CallOptions, "guard.options")
        token = self._options.set({**self._options.get({}), **options})
        try:
            yield
        finally:
            self._options.reset(token)

    @overload
    def tool(self, function: Function, /, **options: "Unpack[ToolOptions]") -> Function: ...

    @overload
    def tool(self, /, **options: "Unpack[ToolOptions]") -> Callable[[Function], Function]: ...

    def tool(self, function: Any = None, /, **options: "Unpack[ToolOptions]") -> Any:
        """Decorates a plain or async function, which then runs only as policy or a person allows, and once."""
        check_names(options, ToolOptions, "guard.tool")
        if function is None:
            return lambda function: self.tool(function, **options)
        _check_function(function, options)
        signature = Signature(function, options.get("ignore", ()))
        tool = Tool(_declare(function, options), options, signature)
        self._tools.by_name[tool.declaration["name"]] = tool
        if options.get("undo") and not self._undos:
            self._undos = UndoWatch(self._server, self.app, self._undo)
        self._watch()

        def guarded(*positional: Any, **named: Any) -> Any:
            binding = Binding(signature, positional, named)
            return run_now(self._call(BlockingLine(), tool, binding, _caller()))

        async def guarded_async(*positional: Any, **named: Any) -> Any:
            binding = Binding(signature, positional, named)
            return await self._call(AsyncLine(), tool, binding, _caller())

        return functools.wraps(function)(guarded_async if inspect.iscoroutinefunction(function) else guarded)

    async def _call(self, line: Line, tool: Tool, binding: Binding, caller: str) -> Any:
        self._watch()
        step, given = current_step(binding.values.values()), self._options.get({})
        key = given.get("key")
        proposal = {
            **self._proposal(tool, binding),
            "key": step.key_for(tool.declaration["name"], binding.args) if key is None else key,
            "why": given.get("why"),
            "session": given.get("session", step.thread),
            "actor": to_json(given.get("actor")),
        }
        exchange = self._exchange(
            line, tool, binding, step, given.get("wait_seconds", tool.options.get("wait_seconds"))
        )
        try:
            # A guarded call that this one makes is another action.
            with self.options(key=None):
                result = await exchange.run({name: value for name, value in proposal.items() if value is not None})
        except (GuardError, ToolError) as error:
            step.refuse(error, exchange.edit)
        finally:
            await line.close()
        # The app's own code gets the type that it expects.
        if exchange.edit is None or not step.answers_model(caller):
            return result
        return step.told(result, exchange.edit)

    async def _read(self, line: Line, tool: Tool, values: dict[str, Any]) -> Any:
        """A read is a guarded call like any other, so policy judges it."""
        if inspect.iscoroutinefunction(tool.signature.function) and not line.can_await:
            raise TypeError(f"{tool.declaration['name']} is async, so a plain function cannot read with it.")
        binding = tool.signature.bind(values)
        exchange = self._exchange(line, tool, binding, Step(None, None, None), _READ_SECONDS)
        return await exchange.run(self._proposal(tool, binding))

    def _undo(self, undo: dict[str, Any]) -> None:
        # Another process of the app may have the tool.
        if not (tool := self._tools.by_name.get(undo["tool"])):
            return
        binding = tool.signature.bind(tool.signature.values_of(undo["args"]))
        # The server knows the undo by its arguments as they were listed, without the defaults.
        proposal = {**self._proposal(tool, binding), "given_args": undo["args"], "undo_id": undo["id"]}
        line = ThreadLine(self._running_loop)
        with line.client:
            exchange = self._exchange(line, tool, binding, Step(None, None, None), EVERY_SECONDS, undo["undoes"])
            run_now(exchange.run(proposal))

    def _proposal(self, tool: Tool, binding: Binding) -> dict[str, Any]:
        return {"app": self.app, "tool": {"input_schema": binding.schema(), **tool.declaration}, "args": binding.args}

    def _exchange(
        self,
        line: Line,
        tool: Tool,
        binding: Binding,
        step: Step,
        wait_seconds: float | None,
        undoes: dict[str, Any] | None = None,
    ) -> Exchange:
        return Exchange(self._server, line, self._tools, tool, binding, step, self._lease_seconds, wait_seconds, undoes)

    def _watch(self) -> None:
        """Keeps looking for undos, and notes the event loop on which to make them."""
        if self._undos:
            self._undos.start()
        with suppress(RuntimeError):
            self._loop = self._running_loop() or asyncio.get_running_loop()

    def _running_loop(self) -> asyncio.AbstractEventLoop | None:
        loop = self._loop
        return loop if loop and loop.is_running() else None


def _caller() -> str:
    """The module that called the guarded function."""
    with suppress(ValueError):
        return str(sys._getframe(2).f_globals.get("__name__"))
    return ""


def _misuse(message: str) -> OnceoverError:
    return OnceoverError("invalid_config", message)


def _check_function(function: Any, options: ToolOptions) -> None:
    if not (inspect.isfunction(function) or inspect.ismethod(function)):
        fix = 'Put @guard.tool() directly above the def, under any other decorator, and give a name as name="…".'
        raise TypeError(f"guard.tool takes a function, not a {type(function).__name__}. {fix}")
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError(f"{function.__name__} is a generator, so it would act after its call ended. Return a list.")
    for name in _FUNCTIONS:
        given = options.get(name)
        if not (given is None or callable(given) or (name == "needs_approval" and isinstance(given, bool))):
            raise TypeError(f"{name} must be a function.")
        if inspect.iscoroutinefunction(given) and name == "is_definite_error":
            raise TypeError("is_definite_error must be a plain function.")
        if inspect.iscoroutinefunction(given) and not inspect.iscoroutinefunction(function):
            raise TypeError(f"{name} is async, but {function.__name__} is not. Make both async, or neither.")


def _declare(function: Callable[..., Any], options: ToolOptions) -> dict[str, Any]:
    declared = {name: value for name, value in options.items() if name not in _LOCAL and value is not None}
    declared = {"name": function.__name__, "description": inspect.getdoc(function) or "", **declared}
    if not TOOL_NAME.fullmatch(str(declared["name"])):
        raise TypeError(f'{declared["name"]!r} cannot name a tool. Give name="…" in letters, digits, dots, - or _.')
    if options.get("undo"):
        declared["can_undo"] = True
    return cast(dict[str, Any], to_json({**declared, "can_reconcile": options.get("reconcile") is not None}))
