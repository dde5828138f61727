"""Looks for the undos that people ask for, of calls that this app has made."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ._errors import GuardError, OnceoverError
from ._exchange import log
from ._server import BlockingLine, Server, may_pass, run_now

EVERY_SECONDS = 1.0


class UndoWatch:
    def __init__(self, server: Server, app: str, make: Callable[[dict[str, Any]], None]) -> None:
        self.server = server
        self.app = app
        self.make = make
        self.thread: threading.Thread | None = None
        self.warned: set[str] = set()

    def start(self) -> None:
        """Does nothing if it is looking already. A fork leaves the thread behind."""
        if not (self.thread and self.thread.is_alive()):
            self.thread = threading.Thread(target=self.look, name="onceover-undos", daemon=True)
            self.thread.start()

    def look(self) -> None:
        line = BlockingLine()
        begun: dict[str, threading.Thread] = {}
        while True:
            time.sleep(EVERY_SECONDS)
            begun = {name: thread for name, thread in begun.items() if thread.is_alive()}
            # No thread can be started while the process exits.
            with suppress(OnceoverError, RuntimeError):
                for undo in run_now(self.server.undos(line, self.app)):
                    if undo["id"] not in begun:
                        # Not a daemon, so that an exit does not cut a write short.
                        thread = threading.Thread(target=self.take, args=[undo], name="onceover-undo", daemon=False)
                        begun[undo["id"]] = thread
                        thread.start()

    def take(self, undo: dict[str, Any]) -> None:
        try:
            self.make(undo)
        except Exception as error:
            # The server has the outcome, and lists the undo again if there is more to do.
            is_usual = isinstance(error, GuardError) or (isinstance(error, OnceoverError) and may_pass(error))
            if not is_usual and undo["id"] not in self.warned:
                self.warned.add(undo["id"])
                log.warning("The undo of %s was not made. %s", undo["undoes"]["id"], error)
