"""One caller's side of the protocol: propose, wait, claim, run the function, and report."""

import logging
import math
import time
import uuid
from contextlib import suppress
from typing import Any

from ._call import heartbeats, serving
from ._errors import GuardCode, GuardError, OnceoverError, ToolError
from ._frameworks import Step
from ._server import HOLD_SECONDS, Line, Server, may_pass, never_left, pause_after
from ._signature import Binding
from ._tools import Tool, Tools
from ._values import NOTHING, from_json, to_json

# How long a reply that was lost is asked for again: enough for a server to restart.
OUTAGE_SECONDS = 30.0
_LAST_WORDS_SECONDS = 2.0
_RECOVERY_SECONDS = 5.0
_MAY_HAVE_HAPPENED = "It may have happened. Do not repeat it without checking first."
_CODES: dict[str, GuardCode] = {
    "rejected": "rejected",
    "cancelled": "rejected",
    "denied": "denied",
    "expired": "expired",
    "answered": "answered",
}

log = logging.getLogger("onceover")


class Exchange:
    def __init__(
        self,
        server: Server,
        line: Line,
        tools: Tools,
        tool: Tool,
        binding: Binding,
        step: Step,
        lease_seconds: float,
        wait_seconds: float | None,
        undoes: dict[str, Any] | None = None,
    ) -> None:
        self.server = server
        self.line = line
        self.tools = tools
        self.tool = tool
        self.undoes = undoes
        self.binding = binding
        self.step = step
        self.lease_seconds = lease_seconds
        self.deadline = time.monotonic() + (math.inf if wait_seconds is None else wait_seconds)
        self.claim_id = str(uuid.uuid4())
        # What the function returned or raised, if it ran here.
        self.result: Any = NOTHING
        self.error: Exception | None = None
        # What `before` found for the latest claim.
        self.target: dict[str, Any] | None = None
        # The arguments as a person changed them, if anyone has.
        self.edit: dict[str, Any] | None = None

    async def run(self, proposal: dict[str, Any]) -> Any:
        # The call has no action yet.
        actor = proposal.get("actor", {"id": ""})
        call = {**proposal, "id": "", "run_id": "", "idempotency_key": "", "attempt_count": 0, "actor": actor}
        call = await self.propose({**proposal, **await self.claim_of(call)})
        while self.result is NOTHING:
            self.edit = None if call["original_args"] is None else call["args"]
            if call["next"] == "done":
                return self.outcome(call)
            if call["next"] == "execute":
                call = await self.execute(call)
            elif call["next"] == "claim":
                claim = await self.claim_of(call)
                call = await self.ask(f"/{call['id']}/claim", {**claim, "stage": call["stage"]})
            elif call["next"] == "reconcile":
                call = await self.ask(f"/{call['id']}/reconcile", await self.reconcile(call))
            elif time.monotonic() < self.deadline:
                call = await self.wait(call)
            else:
                raise GuardError("pending", call)
        return self.result

    async def propose(self, proposal: dict[str, Any]) -> dict[str, Any]:
        try:
            return await self.server.ask(self.line, "", proposal)
        except OnceoverError as error:
            # A server that was never reached is reported at once. One whose reply was lost may have granted the claim.
            if never_left(error) or not may_pass(error):
                raise
        return await self.ask("", proposal, time.monotonic() + OUTAGE_SECONDS)

    async def wait(self, call: dict[str, Any]) -> dict[str, Any]:
        hold = max(0, min(HOLD_SECONDS, self.deadline - time.monotonic()))
        try:
            return await self.server.ask(self.line, f"/{call['id']}", None, hold)
        except OnceoverError as error:
            if not may_pass(error):
                raise
            # The question outlives a restart, so the wait goes on.
            await self.line.sleep(min(hold, pause_after(error, 4)))
            return call

    async def ask(self, path: str, body: dict[str, Any], until: float | None = None) -> dict[str, Any]:
        until = until or max(self.deadline, time.monotonic() + OUTAGE_SECONDS)
        failures = 0
        while True:
            try:
                return await self.server.ask(self.line, path, body)
            except OnceoverError as error:
                if not may_pass(error) or time.monotonic() >= until:
                    raise
                await self.line.sleep(pause_after(error, failures))
                failures += 1

    async def claim_of(self, call: dict[str, Any]) -> dict[str, Any]:
        call = {**call, "attempt_count": call["attempt_count"] + 1}
        names = [name for name in ("check", "preview", "context", "needs_approval") if self.tool.options.get(name)]
        findings = {}
        if self.tool.options.get("before"):
            findings["before"] = self.target = await self.look(call)
        with serving(call, self.target):
            findings |= {name: await self.find(name, call["args"]) for name in names}
            if "preview" in findings and call.get("original_args") is not None:
                findings["original_preview"] = await self.find("preview", call["original_args"])
        if self.undoes and (now := await self.digest_of(self.tools.by_name.get(self.undoes["tool"]), self.undoes)):
            findings["undone_target"] = {"value": now}
        return {"claim_id": self.claim_id, "lease_seconds": self.lease_seconds, "findings": findings}

    async def look(self, call: dict[str, Any]) -> dict[str, Any]:
        try:
            with serving(call):
                return {"value": await self.tools.target(self.line, self.tool, self.binding.values_for(call["args"]))}
        except Exception as error:
            return {"error": _describe(error)}

    async def digest_of(self, tool: Tool | None, call: dict[str, Any]) -> str | None:
        """Of a call's target, if it can be read. It goes by the stored arguments, which are all that an undo has."""
        if tool and tool.options.get("before"):
            with suppress(Exception), serving({"attempt_count": 1, **call}):
                return await self.tools.digest(self.line, tool, tool.signature.values_of(call["args"]))
        return None

    async def undo_of(self, call: dict[str, Any]) -> dict[str, Any] | None:
        """The call that reverses this one, which has succeeded."""
        # An earlier attempt may have changed the target before it was last read.
        if self.target and ("error" in self.target or call["attempt_count"] > 1):
            return None
        try:
            with serving(call, self.target):
                values = self.binding.values_for(call["args"])
                named = await self.line.settle(self.tool.options["undo"](values, self.result))
            if named is None:
                return None
            undo = self.tools.undo_from(named)
        except Exception as error:
            log.warning("The undo of %s failed, so this call has none. %s", call["tool"], _describe(error))
            return None
        after = await self.digest_of(self.tool, call)
        return {**undo, "after": after} if after else undo

    async def find(self, name: str, args: dict[str, Any]) -> dict[str, Any]:
        """What one of the tool's functions makes of the arguments just now."""
        function = self.tool.options.get(name)
        try:
            value = await self.line.settle(function(self.binding.values_for(args))) if callable(function) else function
            if name == "check":
                return {"value": "The tool's check refused this call." if value is False else None}
            if name == "needs_approval":
                # Only a plain no is a no: a function that forgot to return asks.
                return {"value": value is not False}
            if name == "context" and not isinstance(to_json(value), dict):
                return {"error": "The context function must return a dict."}
            return {"value": to_json("" if value is None else value)}
        except Exception as error:
            is_refusal = name == "check" and isinstance(error, ToolError)
            return {"value" if is_refusal else "error": _describe(error)}

    async def reconcile(self, call: dict[str, Any]) -> dict[str, Any]:
        with serving(call):
            found = await self.find("reconcile", call["args"])
        match found:
            case {"value": {"happened": bool(happened)}}:
                return {"attempt": call["attempt_count"], "happened": happened, "result": found["value"].get("result")}
        cause = found.get("error", 'reconcile must return {"happened": True} or {"happened": False}.')
        return {"attempt": call["attempt_count"], "happened": None, "error": cause}

    async def execute(self, call: dict[str, Any]) -> dict[str, Any]:
        path, claim_id = f"/{call['id']}/report", self.claim_id
        self.claim_id, self.error = str(uuid.uuid4()), None
        limits = self.lease_seconds, call["timeout_seconds"]
        # The heartbeats go on until the report has landed.
        with serving(call) as current, heartbeats(self.server, current, claim_id, *limits):
            try:
                if call["is_cancelled"]:
                    raise ToolError("Its run was cancelled before it was made.")
                self.result = await self.line.settle(self.binding.prepare(call["args"])())
                report = {"outcome": "succeeded", "result": _recorded(self.result)}
                if self.tool.options.get("undo"):
                    report["undo"] = await self.undo_of(call)
            except Exception as error:
                self.error = error
                # Recovery takes a moment, and its verdict is worth more to the caller than "pending".
                self.deadline = max(self.deadline, time.monotonic() + _RECOVERY_SECONDS)
                # An error that follows a cancel may have been caused by it, so it proves nothing.
                outcome = "threw" if current.cancelled.is_set() else self.outcome_of(error)
                report = {"outcome": outcome, "error": _describe(error)}
            except BaseException as error:
                # Cancelled or interrupted, so it must not be held up. Otherwise the lease would tell the server.
                last: dict[str, Any] = {"claim_id": claim_id, "outcome": "lost", "error": _describe(error)}
                if self.result is not NOTHING:
                    last = {"claim_id": claim_id, "outcome": "succeeded", "result": _recorded(self.result)}
                    last["undo"] = None
                with suppress(OnceoverError):
                    await self.server.ask(self.line, path, last, 0, _LAST_WORDS_SECONDS)
                raise
            try:
                return await self.report(path, {**report, "claim_id": claim_id})
            except OnceoverError as error:
                # An error here would hide what the function did, and invite a second call.
                log.warning(
                    "Onceover was not told the outcome of %s, and will find it uncertain. %s", call["id"], error
                )
        if self.error is None:
            return call
        if (report["outcome"] == "threw" or call["attempt_count"] > 1) and call["side_effect"] == "write":
            raise GuardError("uncertain", {**call, "error": {"message": report["error"]}}) from self.error
        raise self.error

    async def report(self, path: str, report: dict[str, Any]) -> dict[str, Any]:
        until = time.monotonic() + OUTAGE_SECONDS
        # The call has happened, which must be recorded even if its result or its undo cannot be.
        parts = [name for name in ("result", "undo") if report.get(name) is not None]
        while True:
            try:
                return await self.ask(path, report, until)
            except OnceoverError as error:
                if error.code not in ("too_large", "invalid_request") or not parts:
                    raise
                parts.sort(key=lambda name: len(str(report[name])))
                part = parts.pop()
                report = {**report, part: f"The result was not kept: {error}" if part == "result" else None}

    def outcome_of(self, error: Exception) -> str:
        is_definite = self.tool.options.get("is_definite_error", lambda _: False)
        # A test that itself fails proves nothing.
        with suppress(Exception):
            if isinstance(error, ToolError) or is_definite(error) is True:
                return "refused"
        return "unconfirmed" if self.step.is_retry_request(error) else "threw"

    def outcome(self, call: dict[str, Any]) -> Any:
        status, cause = call["status"], (call["error"] or {}).get("message", "")
        if status == "succeeded":
            try:
                return from_json(call["result"], self.binding.signature.hint("return"))
            except ValueError:
                return call["result"]
        if status == "failed" and self.error:
            raise self.error
        if status == "failed":
            is_unconfirmed = call["error"]["code"] == "unconfirmed_error" and call["side_effect"] == "write"
            raise ToolError(f"{cause} {_MAY_HAVE_HAPPENED}" if is_unconfirmed else cause)
        raise GuardError(_CODES.get(status, "uncertain"), call) from self.error


def _describe(error: BaseException) -> str:
    text = str(error) if isinstance(error, ToolError) else f"{type(error).__name__}: {error}"
    return text[:10_000]


def _recorded(result: Any) -> Any:
    """The call has happened, so a result with no JSON form must not fail it."""
    try:
        return to_json(result)
    except Exception:
        return f"A {type(result).__name__}, which has no JSON form."
