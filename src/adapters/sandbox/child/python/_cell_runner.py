"""Gives a cell its names, runs it, and reports how it ended."""

import asyncio
import errno
import gc
import inspect
import io
import random
import sys
import traceback
import types
import warnings

import _cell_loop
import _cell_zones
from _cell_host import ToolError, from_json, server, to_json, to_text
from _cell_source import FILENAME, Return, compile_cell

# The standard library ships as source, and compiling it is slow. What is imported here is in the snapshot.
for _name in """_strptime base64 bisect calendar copy csv decimal difflib fractions functools hashlib heapq html
itertools operator pathlib pprint re statistics string textwrap typing urllib.parse uuid""".split():
    __import__(_name)


def _calling_line():
    frame = sys._getframe()
    while frame and frame.f_code.co_filename != FILENAME:
        frame = frame.f_back
    return frame and frame.f_lineno


async def _call(name, args, line):
    answered = asyncio.get_running_loop().create_future()
    server.call(lambda answer: answered.done() or answered.set_result(answer), name, args, line)
    answer = await answered
    if "error" in answer:
        raise _tool_error(line=line, **answer["error"])
    return answer.get("result")


def _tool_error(message, code, line):
    error = ToolError(message, code)
    error._line = line
    return error


class Tools:
    def __init__(self, names, made):
        self.__names, self.__made = set(names), made

    def __dir__(self):
        # It is no tool, so a cell that goes through all its tools must not meet it.
        return [name for name in self.__names if name != "submit_plan"]

    def __getattr__(self, name):
        if name.startswith("__") and name.endswith("__"):
            raise AttributeError(name)
        return self[name]

    def __getitem__(self, name):
        def tool(args=None, /, **keywords):
            line = _calling_line()
            if name not in self.__names:
                raise _tool_error(f"There is no tool named {name}. Find one with search_tools.", "unknown_tool", line)
            if args is None or keywords:
                args = {**(args or {}), **keywords}
            # Copied now: a loop may change the same dict before the call is awaited.
            call = _call(name, from_json(to_json(args)), line)
            self.__made.append((call, name, line))
            return call

        return tool


class Found(list):
    """What search_tools gives, with or without await."""

    def __await__(self):
        yield from ()
        return list(self)


def _names(tool_names, made):
    stored = {}

    def check(key):
        if not isinstance(key, str):
            raise TypeError("The key must be a string.")

    def text(*values):
        server.output.release()
        server.send(kind="text", text=" ".join(each if isinstance(each, str) else to_text(each) for each in values))

    def store(key, value):
        check(key)
        stored[key] = to_json(value)
        server.send(kind="store", key=key, value=from_json(stored[key]))

    def load(key, default=None):
        check(key)
        return from_json(stored[key]) if key in stored else server.ask(kind="load", key=key).get("value", default)

    def search_tools(query=""):
        found = server.ask(kind="search", query=str(query))["value"]
        return Found(found) if isinstance(found, list) else found

    names = {each.__name__: each for each in (text, store, load, search_tools, ToolError)}
    return {**names, "tools": Tools(tool_names, made), "__cell_return__": Return}


def _execute(code, tool_names):
    made = []
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    main.__dict__.update(_names(tool_names, made))
    loop = _cell_loop.install()
    try:
        if awaiting := eval(code, main.__dict__):
            loop.run_until_complete(awaiting)
        value = main.__dict__.get("__cell_value__")
    except Return as returned:
        value = returned.args[0]
    except SystemExit as stop:
        if stop.code:
            raise
        value = None
    # Tasks that nobody awaited still get their answers.
    while server.calls or (loop._ready and not loop.is_closed()):
        if loop._ready and not loop.is_closed():
            loop.stop()
            loop.run_forever()
        else:
            server.take_delivery()
    for task in _cell_loop.tasks:
        if task._log_traceback and not isinstance(task.exception(), (Return, SystemExit)):
            raise task.exception()
    for call, name, line in made:
        if inspect.getcoroutinestate(call) == inspect.CORO_CREATED:
            raise RuntimeError(f"tools.{name} on line {line} was never awaited, so it was not called.")
    if inspect.iscoroutine(value):
        raise RuntimeError(f"{value.__name__}() was never awaited, so it did not run.")
    return None if asyncio.isfuture(value) else value


def _describe(error):
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno == errno.ENOSPC):
        return {"kind": "limit_exceeded", "message": "memory"}
    kind, line = "execution_error", None
    for frame, number in traceback.walk_tb(error.__traceback__):
        if frame.f_code.co_filename == FILENAME:
            line = number
    if isinstance(error, ToolError):
        kind = "unknown_tool" if error.code == "unknown_tool" else "tool_failure"
        line = getattr(error, "_line", line)
    elif isinstance(error, RecursionError):
        kind = "limit_exceeded"
    return _failure(kind, error, str(error), line)


def _failure(kind, error, message, line):
    return {"kind": kind, "message": f"{type(error).__name__}: {message}" + (f" (line {line})" if line else "")}


def _outcome(start):
    try:
        code = compile_cell(start["source"])
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return {"error": _failure("parse_error", error, getattr(error, "msg", error), getattr(error, "lineno", None))}
    try:
        value = _execute(code, start["tools"])
    except BaseException as error:
        if isinstance(error, MemoryError):
            # Makes room to report it.
            traceback.clear_frames(error.__traceback__)
            sys.modules["__main__"].__dict__.clear()
        return {"error": _describe(error)}
    try:
        return {} if value is None else {"value": from_json(to_json(value))}
    except (TypeError, ValueError, RecursionError):
        return {"value": repr(value)}


def run(host, start):
    server.connect(host)
    sys.stdin = io.StringIO()
    sys.stdout = sys.stderr = server.output
    random.seed()
    outcome = _outcome(from_json(start))
    server.output.release()
    server.send(kind="end", **outcome)


warnings.simplefilter("ignore", DeprecationWarning)
# Collections then skip all that start-up made.
gc.collect()
gc.freeze()
