"""Requests to the server.

The protocol is written once, as coroutines over a `Line`. A plain function's line blocks and never suspends, so its
coroutine is finished by `run_now`, with no event loop.
"""

import asyncio
import inspect
import json
import random
import ssl
import time
from collections.abc import Callable, Coroutine
from concurrent import futures
from functools import cache
from typing import Any, Protocol, TypeVar

import httpx

from ._errors import OnceoverError

Result = TypeVar("Result")

# The longest that the server is asked to hold a reply. Proxies commonly give up at 30 seconds.
HOLD_SECONDS = 25.0
_REPLY_SECONDS = 30.0
_CONNECT_SECONDS = 10.0
_LONGEST_PAUSE_SECONDS = 2.0
_PASSING = {"server_unreachable", "stopping", "store_unavailable", "rate_limited"}


@cache
def _certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()


class Line(Protocol):
    can_await: bool

    async def send(self, request: httpx.Request) -> httpx.Response: ...
    async def sleep(self, seconds: float) -> None: ...
    async def settle(self, value: Any) -> Any:
        """What one of the tool's functions returned, once it has finished."""

    async def close(self) -> None: ...


# Each call has a connection of its own, so a Guard needs no closing, and survives a fork or a new event loop.
class BlockingLine:
    can_await = False

    def __init__(self) -> None:
        self.client = httpx.Client(verify=_certificates())

    async def send(self, request: httpx.Request) -> httpx.Response:
        return self.client.send(request)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def settle(self, value: Any) -> Any:
        if inspect.iscoroutine(value):
            value.close()
            raise TypeError("A plain function returned a coroutine, which cannot be awaited here. Make it async.")
        return value

    async def close(self) -> None:
        self.client.close()


class ThreadLine(BlockingLine):
    """For a thread of the guard's own. Async functions run on the app's loop, since their connections belong to it."""

    can_await = True

    def __init__(self, running_loop: Callable[[], asyncio.AbstractEventLoop | None]) -> None:
        super().__init__()
        self.running_loop = running_loop

    async def settle(self, value: Any) -> Any:
        if not inspect.isawaitable(value):
            return value

        async def awaited() -> Any:
            return await value

        loop = self.running_loop()
        if loop is None:
            return asyncio.run(awaited())
        future = asyncio.run_coroutine_threadsafe(awaited(), loop)
        while not futures.wait([future], 1).done and not future.cancelled():
            if not loop.is_running() and not future.done():
                future.cancel()
                raise RuntimeError("The app's event loop stopped before the function ended.")
        return future.result()


class AsyncLine:
    can_await = True

    def __init__(self) -> None:
        self.client = httpx.AsyncClient(verify=_certificates())

    async def send(self, request: httpx.Request) -> httpx.Response:
        return await self.client.send(request)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def settle(self, value: Any) -> Any:
        return await value if inspect.isawaitable(value) else value

    async def close(self) -> None:
        await self.client.aclose()


def run_now(coroutine: Coroutine[Any, Any, Result]) -> Result:
    try:
        coroutine.send(None)
    except StopIteration as end:
        return end.value  # type: ignore[no-any-return]
    raise AssertionError("a blocking line suspended")


class Server:
    def __init__(self, url: str, api_key: str) -> None:
        self.url = url.rstrip("/")
        self.headers = {"authorization": f"Bearer {api_key}", "content-type": "application/json"}

    async def ask(
        self, line: Line, path: str, body: dict[str, Any] | None, wait: float = 0, patience: float = _REPLY_SECONDS
    ) -> dict[str, Any]:
        """One request about guarded calls: a GET if it has no body."""
        return await self._request(line, f"calls{path}", {"id", "next"}, body, wait, patience)

    async def undos(self, line: Line, app: str) -> list[dict[str, Any]]:
        """The undos for which the app has something to do now."""
        return list((await self._request(line, f"undos?app={app}", {"undos"}, None, 0, _REPLY_SECONDS))["undos"])

    async def _request(
        self, line: Line, path: str, expected: set[str], body: dict[str, Any] | None, wait: float, patience: float
    ) -> dict[str, Any]:
        timeout = httpx.Timeout(wait + patience, connect=min(patience, _CONNECT_SECONDS))
        request = httpx.Request(
            "GET" if body is None else "POST",
            f"{self.url}/v1/guard/{path}",
            params={"wait": f"{wait:.3f}"} if wait else None,
            headers=self.headers,
            # In ASCII, since a lone surrogate has no UTF-8.
            content=None if body is None else json.dumps(body),
            extensions={"timeout": timeout.as_dict()},
        )
        try:
            response = await line.send(request)
        except httpx.RequestError as error:
            message = f"No answer from Onceover at {self.url} ({error!r}). Check that it is running."
            raise OnceoverError("server_unreachable", message) from error
        try:
            reply = response.json()
        except ValueError:
            reply = None
        match reply:
            case dict() if response.is_success and expected <= reply.keys():
                return dict(reply)
            case {"error": {"code": str(code), "message": str(message)}}:
                raise OnceoverError(code, message, reply["error"].get("details"))
        message = f"{self.url} answered {response.status_code}, but not as Onceover does. Check the url."
        raise OnceoverError("server_unreachable", message)


def may_pass(error: OnceoverError) -> bool:
    """Every request of the protocol is safe to repeat, so these are worth another try."""
    return error.code in _PASSING


def never_left(error: OnceoverError) -> bool:
    return isinstance(error.__cause__, httpx.ConnectError | httpx.ConnectTimeout)


def pause_after(error: OnceoverError, failures: int) -> float:
    """Spread out, so that those who were refused together do not come back together."""
    backing_off = min(0.05 * 2.0 ** min(failures, 10), _LONGEST_PAUSE_SECONDS)
    return max(float(error.details.get("retry_after_seconds", 0)), backing_off) * random.uniform(1, 1.25)
