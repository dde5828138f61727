"""The tests share one real server, from this checkout's build. Each has an app of its own."""

import itertools
import json
import os
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, TypeVar

import httpx
import pytest

from onceover import Guard

ROOT = Path(__file__).parents[2]
KEY = "ook_only_for_the_python_tests"
RULES = [
    {"tool": "*.allowed", "then": "allow"},
    {"tool": "*.forbidden", "then": "deny"},
    {"tool": "*.small", "when": "args.amount <= 50 && context.region == 'eu'", "then": "allow"},
]

Value = TypeVar("Value")


def until(read: Callable[[], Value | None]) -> Value:
    deadline = time.monotonic() + 60
    while not (value := read()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


def soon(work: Callable[[], Value]) -> "Future[Value]":
    """On a daemon thread, so that a failed test does not wait for ever for its approval."""
    future: Future[Value] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class Server:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.port = 0
        config = {"guarded_apps": {"billing": {}}, "policy": {"rules": RULES}}
        (folder / "onceover.config.json").write_text(json.dumps(config))
        self.start()
        self.client = httpx.Client(base_url=f"{self.url}/v1", headers={"authorization": f"Bearer {KEY}"}, timeout=60)

    def start(self) -> None:
        command = ["node", str(ROOT / "dist/bundle/cli.js"), "serve", "--port", str(self.port), "--json"]
        env = {"PATH": os.environ["PATH"], "ONCEOVER_API_KEY": KEY}
        self.process = subprocess.Popen(command, cwd=self.folder, env=env, stdout=subprocess.PIPE)
        assert self.process.stdout
        started = json.loads(self.process.stdout.readline())
        assert "url" in started, started
        self.url: str = started["url"]
        self.port = int(self.url.rpartition(":")[2])

    def kill(self) -> None:
        self.process.kill()
        self.process.communicate()

    def get(self, path: str, **query: Any) -> Any:
        return self.client.get(path, params=query).raise_for_status().json()

    def post(self, path: str, **body: Any) -> Any:
        return self.client.post(path, json=body).raise_for_status().json()


class Desk:
    """What the people who watch one app see and do."""

    def __init__(self, server: Server, app: str) -> None:
        self.server = server
        self.app = app
        self.earlier = {action["id"] for action in server.get("/actions", limit=200)["actions"]}
        self.key: str = server.post("/api-keys", name=app, app=app)["key"]
        self.guard = Guard(url=server.url, api_key=self.key, app=app)

    def actions(self) -> list[dict[str, Any]]:
        listed = reversed(self.server.get("/actions", limit=200)["actions"])
        return [one for one in listed if one["tool"].startswith(f"{self.app}.") and one["id"] not in self.earlier]

    def statuses(self) -> list[str]:
        return [action["status"] for action in self.actions()]

    def question(self) -> Any:
        [action] = until(lambda: [one for one in self.actions() if one["status"] == "pending"])
        return self.server.get(f"/approvals/{action['approval_id']}")

    def decide(self, decision: str = "approve", **more: Any) -> None:
        self.server.post(f"/approvals/{self.question()['id']}/decision", decision=decision, **more)


class Relay(ThreadingHTTPServer):
    """Passes requests on, lists them, and loses the reply to the first of each kind in `lose`."""

    def __init__(self, server: Server) -> None:
        self.seen: list[str] = []
        self.lose: list[str] = []
        relay = self

        class Handler(BaseHTTPRequestHandler):
            def pass_on(self) -> None:
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                reply = server.client.request(
                    self.command, server.url + self.path, content=body, headers={"content-type": "application/json"}
                )
                kind = "wait" if self.command == "GET" else self.path.rpartition("/")[2]
                relay.seen.append(kind)
                if kind in relay.lose:
                    return relay.lose.remove(kind)
                self.send_response(reply.status_code)
                self.end_headers()
                self.wfile.write(reply.content)

            do_GET = do_POST = pass_on

            def log_message(self, *_: Any) -> None:
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"


@pytest.fixture(scope="session")
def server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    running = Server(tmp_path_factory.mktemp("server"))
    yield running
    running.kill()


_apps = itertools.count()


@pytest.fixture
def desk(server: Server) -> Desk:
    return Desk(server, f"app{next(_apps)}")


@pytest.fixture
def guard(desk: Desk) -> Guard:
    return desk.guard


@pytest.fixture
def relay(server: Server) -> Iterator[Relay]:
    with Relay(server) as running:
        soon(lambda: running.serve_forever(0.02))
        yield running
        running.shutdown()
