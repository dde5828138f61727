"""A guard's tools, and the calls of them that `before` and `undo` name."""

import hashlib
import json
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from ._options import ToolOptions
from ._server import Line
from ._signature import Signature
from ._values import to_json

TOOL_NAME = re.compile(r"[\w.-]{1,128}", re.ASCII)
# What is left of a SecretStr or SecretBytes in JSON.
_STARS = re.compile(r'"(\*{10}|b.\*{10}.)"')


@dataclass(frozen=True)
class Tool:
    declaration: dict[str, Any]
    options: ToolOptions
    signature: Signature


class Tools:
    def __init__(self, app: str, read: Callable[[Line, Tool, dict[str, Any]], Awaitable[Any]]) -> None:
        self.app = app
        self.read = read
        self.by_name: dict[str, Tool] = {}

    async def target(self, line: Line, tool: Tool, values: dict[str, Any]) -> Any:
        """What the tool's `before` reads now, as JSON."""
        named = await line.settle(tool.options["before"](values))
        if named is None:
            return None
        name, args = self._call_in(named, "before")
        reader = self.by_name.get(name)
        if reader is None or reader.options.get("side_effect") != "read":
            raise TypeError(f'{name!r} is not a tool of this guard with side_effect="read".')
        return to_json(await self.read(line, reader, args))

    async def digest(self, line: Line, tool: Tool, values: dict[str, Any]) -> str:
        """Tells later whether a call's target has changed."""
        # A result that has been through the server has 1 for 1.0.
        target = json.loads(json.dumps(await self.target(line, tool, values)), parse_float=_plain_number)
        text = json.dumps(target, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]

    def undo_from(self, named: Any) -> dict[str, Any]:
        """Raises if the call could not be made later, so that nobody is offered it."""
        name, values = self._call_in(named, "undo")
        args = to_json(values)
        if _STARS.search(json.dumps(args)):
            raise ValueError("Its arguments hold a secret, which is never stored.")
        # Another process of the app may have a tool that this one lacks.
        if tool := self.by_name.get(name):
            tool.signature.bind(tool.signature.values_of(args))
        return {"tool": name, "args": args}

    def _call_in(self, named: Any, option: str) -> tuple[str, dict[str, Any]]:
        match named:
            case {"tool": str(name), **rest} if TOOL_NAME.fullmatch(name) and rest.keys() <= {"args"}:
                if isinstance(args := rest.get("args", {}), dict):
                    return name if name in self.by_name else name.removeprefix(f"{self.app}."), args
        raise TypeError(f'{option} must return {{"tool": NAME, "args": {{…}}}} or None.')


def _plain_number(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number
