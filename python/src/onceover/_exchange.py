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
from ._options import ToolOptions
from ._server import HOLD_SECONDS, Line, Server, may_pass, never_left, pause_after
from ._signature import Binding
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
        tool: ToolOptions,
        binding: Binding,
        step: Step,
        lease_seconds: float,
        wait_seconds: float | None,
    ) -> None:
        self.server = server
        self.line = line
        self.tool = tool
        self.binding = binding
        self.step = step
        self.lease_seconds = lease_seconds
        self.deadline = time.monotonic() + (math.inf if wait_seconds is None else wait_seconds)
        self.claim_id = str(uuid.uuid4())
        # What the function returned or raised, if it ran here.
        self.result: Any = NOTHING
        self.error: Exception | None = None

    async def run(self, proposal: dict[str, Any]) -> Any:
        call = await self.propose({**proposal, **await self.claim_of(proposal["args"])})
        while call["next"] != "done" and self.result is NOTHING:
            if call["next"] == "execute":
                call = await self.execute(call)
            elif call["next"] == "claim":
                claim = await self.claim_of(call["args"], call["original_args"])
                call = await self.ask(f"/{call['id']}/claim", {**claim, "stage": call["stage"]})
            elif call["next"] == "reconcile":
                call = await self.ask(f"/{call['id']}/reconcile", await self.reconcile(call))
            elif time.monotonic() < self.deadline:
                call = await self.wait(call)
            else:
                raise GuardError("pending", call)
        return self.result if self.result is not NOTHING else self.outcome(call)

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

    async def claim_of(self, args: dict[str, Any], original_args: dict[str, Any] | None = None) -> dict[str, Any]:
        names = [name for name in ("check", "preview", "context", "needs_approval") if self.tool.get(name)]
        findings = {name: await self.find(name, args) for name in names}
        if "preview" in findings and original_args is not None:
            findings["original_preview"] = await self.find("preview", original_args)
        return {"claim_id": self.claim_id, "lease_seconds": self.lease_seconds, "findings": findings}

    async def find(self, name: str, args: dict[str, Any]) -> dict[str, Any]:
        """What one of the tool's functions makes of the arguments just now."""
        function = self.tool.get(name)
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
            except Exception as error:
                self.error = error
                # Recovery takes a moment, and its verdict is worth more to the caller than "pending".
                self.deadline = max(self.deadline, time.monotonic() + _RECOVERY_SECONDS)
                # An error that follows a cancel may have been caused by it, so it proves nothing.
                outcome = "threw" if current.cancelled.is_set() else self.outcome_of(error)
                report = {"outcome": outcome, "error": _describe(error)}
            except BaseException as error:
                # Cancelled or interrupted, so it must not be held up. Otherwise the lease would tell the server.
                last = {"claim_id": claim_id, "outcome": "lost", "error": _describe(error)}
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
        try:
            return await self.ask(path, report, until)
        except OnceoverError as error:
            if error.code not in ("too_large", "invalid_request") or "result" not in report:
                raise
            return await self.ask(path, {**report, "result": f"The result was not kept: {error}"}, until)

    def outcome_of(self, error: Exception) -> str:
        is_definite = self.tool.get("is_definite_error", lambda _: False)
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
