from __future__ import annotations

import inspect
import typing
from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal
from uuid import UUID

import httpx
import pytest
from conftest import Desk, soon
from pydantic import BaseModel, Field, HttpUrl, SecretStr

from onceover import Guard, ToolError
from onceover._values import from_json, to_json

if TYPE_CHECKING:
    from sqlite3 import Connection


class Speed(Enum):
    SLOW = "slow"
    FAST = "fast"


@dataclass
class Line:
    sku: str
    price: Decimal


class Payee(BaseModel):
    full_name: str = Field(alias="fullName")
    pin: SecretStr
    limit: Decimal
    site: HttpUrl | None = None
    note: str = Field(default="", exclude=True)


VALUES = [
    (Decimal, Decimal("19.99"), 19.99),
    (Decimal, Decimal("0.12345678901234567890123"), "0.12345678901234567890123"),
    (int, 2**70, 2**70),
    (float, 3.0, 3),
    (date, date(2030, 1, 2), "2030-01-02"),
    (datetime | None, datetime(2030, 1, 2, tzinfo=timezone.utc), "2030-01-02T00:00:00+00:00"),
    (timedelta, timedelta(minutes=1), 60),
    (UUID, UUID(int=1), "00000000-0000-0000-0000-000000000001"),
    (Path, Path("/a"), "/a"),
    (bytes, b"\xff", "/w=="),
    (Speed, Speed.FAST, "fast"),
    (Literal["a", "b"], "b", "b"),
    (Annotated[set[str], "tags"], {"b", "a"}, ["a", "b"]),
    (tuple[int, date], (1, date(2030, 1, 2)), [1, "2030-01-02"]),
    (dict[int, Decimal], {1: Decimal("0.1")}, {"1": 0.1}),
    (list[Line], [Line("a", Decimal("1.5"))], [{"sku": "a", "price": 1.5}]),
]


@pytest.mark.parametrize(("hint", "value", "data"), VALUES)
def test_values_become_json_and_come_back(hint: Any, value: Any, data: Any) -> None:
    back = from_json(data, hint)
    assert (to_json(value), back, type(back)) == (data, value, type(value))


@pytest.mark.parametrize(
    ("hint", "data"),
    [(int, True), (int, 1.5), (str, 1), (Decimal, "NaN"), (date, "soon"), (Speed, "x"), (Line, {}), (list[int], ["1"])],
)
def test_what_does_not_fit_is_refused(hint: Any, data: Any) -> None:
    with pytest.raises(ValueError):
        from_json(data, hint)


def test_keeps_what_frameworks_read(guard: Guard) -> None:
    def refund(order: str, /, amount: Annotated[Decimal, "in euros"] = Decimal(1), *, on: date) -> Line:
        """Refund an order."""
        raise NotImplementedError

    async def later() -> None: ...

    guarded = guard.tool()(refund)
    assert inspect.signature(guarded) == inspect.signature(refund)
    assert typing.get_type_hints(guarded, include_extras=True) == typing.get_type_hints(refund, include_extras=True)
    assert (guarded.__name__, guarded.__doc__, guarded.__module__) == ("refund", "Refund an order.", __name__)
    assert (inspect.iscoroutinefunction(guarded), inspect.iscoroutinefunction(guard.tool(later))) == (False, True)


def test_an_edit_arrives_in_the_annotated_types(desk: Desk) -> None:
    marker, connection = object(), object()

    class Shop:
        @desk.guard.tool(ignore=["db"])
        def pay(
            self,
            db: Connection,
            payee: Payee,
            amount: Decimal,
            /,
            *tags: str,
            on: date = date(2030, 1, 1),
            cache: Any = marker,
            **more: Any,
        ) -> Any:
            return self, db, payee, amount, tags, on, cache, more

    shop: Any = Shop()
    payee = Payee(fullName="Ann", pin=SecretStr("1234"), limit=Decimal(5), site=HttpUrl("https://a.test"), note="n")
    call = soon(lambda: shop.pay(connection, payee, Decimal("19.90"), "gift", rush=True))
    shown = {"full_name": "Ann", "pin": "**********", "limit": 5, "site": "https://a.test/"}
    args = {"payee": shown, "amount": 19.9, "tags": ["gift"], "on": "2030-01-01", "rush": True}
    assert desk.question()["args"] == args
    desk.decide("edit", args={**args, "payee": {**shown, "full_name": "Bo"}, "amount": 10.1, "on": "2031-02-03"})
    edited = payee.model_copy(update={"full_name": "Bo"})
    expected = (shop, connection, edited, Decimal("10.1"), ("gift",), date(2031, 2, 3), marker, {"rush": True})
    assert call.result(60) == expected


def test_an_edit_that_does_not_fit_is_not_run(desk: Desk) -> None:
    made = []

    @desk.guard.tool
    def book(nights: int, on: date) -> None:
        made.append(on)

    call = soon(lambda: book(1, date(2030, 1, 1)))
    for args in [{"nights": "two", "on": "2030-01-01"}, {"nights": 1}, {"nights": 1, "on": "2030-01-01", "x": 1}]:
        with pytest.raises(httpx.HTTPStatusError, match="422"):
            desk.decide("edit", args=args)
    desk.decide("edit", args={"nights": 1, "on": "Tuesday"})
    with pytest.raises(ToolError, match="its edited on does not fit"):
        call.result(60)
    assert (made, desk.statuses()) == ([], ["failed"])


def test_a_value_changed_during_the_wait_runs_as_approved(desk: Desk) -> None:
    @desk.guard.tool
    def mail(to: list[str]) -> list[str]:
        return to

    recipients = ["ann"]
    call = soon(lambda: mail(recipients))
    desk.question()
    recipients.append("everyone")
    desk.decide()
    assert call.result(60) == ["ann"]


def test_a_stored_result_has_the_annotated_type(guard: Guard) -> None:
    @guard.tool
    def allowed(number: int) -> Line:
        return Line(str(number), Decimal("1.25"))

    with guard.options(key="k"):
        first, again = allowed(2**70), allowed(number=2**70)
    assert first == again == Line(str(2**70), Decimal("1.25"))
    assert first is not again


def test_an_argument_is_never_hidden_unasked(desk: Desk) -> None:
    @desk.guard.tool
    def allowed(db: Any) -> None: ...

    for value in (object(), float("inf")):
        with pytest.raises(TypeError, match=r'ignore=\["db"\]'):
            allowed(value)
    assert desk.actions() == []
