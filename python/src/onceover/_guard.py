import functools
import inspect
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeVar, cast, overload

from ._errors import GuardError, OnceoverError, ToolError
from ._exchange import Exchange
from ._frameworks import current_step
from ._options import CallOptions, ToolOptions, check_names
from ._server import AsyncLine, BlockingLine, Line, Server, run_now
from ._signature import Binding, Signature
from ._values import to_json

if TYPE_CHECKING:
    from typing_extensions import Unpack

Function = TypeVar("Function", bound=Callable[..., Any])

_FUNCTIONS = ("check", "preview", "context", "needs_approval", "reconcile", "is_definite_error")
# The options that are acted on here. The rest are declared to the server.
_LOCAL = (*_FUNCTIONS, "ignore", "wait_seconds")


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
        declaration = _declare(function, options)

        async def call(open_line: Callable[[], Line], positional: tuple[Any, ...], named: dict[str, Any]) -> Any:
            binding = Binding(signature, positional, named)
            return await self._call(open_line(), declaration, options, binding)

        def guarded(*positional: Any, **named: Any) -> Any:
            return run_now(call(BlockingLine, positional, named))

        async def guarded_async(*positional: Any, **named: Any) -> Any:
            return await call(AsyncLine, positional, named)

        return functools.wraps(function)(guarded_async if inspect.iscoroutinefunction(function) else guarded)

    async def _call(self, line: Line, declaration: dict[str, Any], tool: ToolOptions, binding: Binding) -> Any:
        step, given = current_step(binding.values.values()), self._options.get({})
        key = given.get("key")
        proposal = {
            "app": self.app,
            "tool": {"input_schema": binding.schema(), **declaration},
            "args": binding.args,
            "key": step.key_for(declaration["name"], binding.args) if key is None else key,
            "why": given.get("why"),
            "session": given.get("session", step.thread),
            "actor": to_json(given.get("actor")),
        }
        wait_seconds = given.get("wait_seconds", tool.get("wait_seconds"))
        exchange = Exchange(self._server, line, tool, binding, step, self._lease_seconds, wait_seconds)
        try:
            # A guarded call that this one makes is another action.
            with self.options(key=None):
                return await exchange.run({name: value for name, value in proposal.items() if value is not None})
        except (GuardError, ToolError) as error:
            step.refuse(error)
        finally:
            await line.close()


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
    if not re.fullmatch(r"[\w.-]{1,128}", str(declared["name"]), re.ASCII):
        raise TypeError(f'{declared["name"]!r} cannot name a tool. Give name="…" in letters, digits, dots, - or _.')
    return cast(dict[str, Any], to_json({**declared, "can_reconcile": options.get("reconcile") is not None}))
