"""Onceover's plugin wire, on the standard library: JSON-RPC 2.0, one message a line, a thread for each run."""

import itertools
import json
import queue
import sys
import threading


class HostError(Exception):
    """The host refused a call."""

    def __init__(self, code, message):
        super().__init__(message)
        self.code = code


class Released(BaseException):
    """The run has paused or ended. It is no `Exception`, so that `except Exception` cannot swallow a pause."""


_output, _writing = sys.stdout.buffer, threading.Lock()
_ids, _replies, _runs = itertools.count(1), {}, {}


def _send(**message):
    with _writing:
        _output.write(json.dumps({"jsonrpc": "2.0", **message}, allow_nan=False).encode() + b"\n")
        _output.flush()


class Run:
    def __init__(self, context):
        self.context = context
        self.released = False

    def call(self, method, **params):
        """Calls the host and waits for its reply."""
        call_id, reply = next(_ids), queue.SimpleQueue()
        _replies[call_id] = reply
        _send(id=call_id, method=method, params={"token": self.context["token"], **params})
        message = reply.get()
        if self.released:
            raise Released
        if "error" in message:
            raise HostError(message["error"].get("data", {}).get("code", "runner_failed"), message["error"]["message"])
        return message["result"]

    def emit(self, event_type, **data):
        _send(method="event", params={"token": self.context["token"], "type": event_type, "data": data})


def _perform(request_id, runners, name, run):
    try:
        text = runners[name](run)
        if text is not None:
            run.emit("message.completed", text=text)
        run.emit("run.completed")
    except Released:
        pass
    except Exception as error:
        run.emit("run.failed", code=error.code if isinstance(error, HostError) else "runner_failed", message=str(error))
    del _runs[run.context["token"]]
    _send(id=request_id, result=None)


def serve(**runners):
    """Serves the runners of plugin.yaml, by name, until the host is gone."""
    sys.stdout = sys.stderr  # Standard output is the wire, so `print` must go elsewhere.
    for line in sys.stdin.buffer:
        message = json.loads(line)
        method, params = message.get("method"), message.get("params")
        if method == "run":
            run = _runs[params["context"]["token"]] = Run(params["context"])
            threading.Thread(target=_perform, args=(message["id"], runners, params["runner"], run), daemon=True).start()
        elif method == "release" and (run := _runs.get(params["token"])):
            run.released = True
        elif method is None:
            _replies.pop(message["id"]).put(message)
