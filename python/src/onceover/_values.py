"""Python values as JSON, and back again."""

import base64
import dataclasses
import math
import sys
import types
import typing
from collections.abc import Mapping, Sequence, Set
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Annotated, Any, Literal, Union, get_args, get_origin
from uuid import UUID

NOTHING: Any = object()


def to_json(value: Any) -> Any:
    """Raises TypeError for what has no JSON form."""
    if isinstance(value, Enum):
        return to_json(value.value)
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float | Decimal):
        return _number(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, UUID | PurePath):
        return str(value)
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, Mapping):
        return {str(to_json(key)): to_json(item) for key, item in value.items()}
    if isinstance(value, Set):
        # In one order in every process, or a retry would not be the same call.
        return sorted(map(to_json, value), key=repr)
    if isinstance(value, Sequence):
        return [to_json(item) for item in value]
    if _is_model(type(value)):
        return to_json(value.model_dump(by_alias=False, round_trip=True))
    if dataclasses.is_dataclass(value):
        return {field.name: to_json(getattr(value, field.name)) for field in dataclasses.fields(value) if field.init}
    if _is_pydantic_type(type(value)):
        # Such as a URL, or a secret, which prints as stars.
        return str(value)
    raise TypeError(f"{type(value).__name__} has no JSON form")


def _number(value: float | Decimal) -> float | str:
    if not math.isfinite(value):
        raise TypeError(f"{value} has no JSON form")
    if isinstance(value, float):
        return value
    if value == int(value):
        return int(value)
    # A number lets rules compare it. One that a double would round stays text.
    return float(value) if Decimal(repr(float(value))) == value else str(value)


def _is_model(kind: Any) -> bool:
    pydantic = sys.modules.get("pydantic")
    return pydantic is not None and issubclass(kind, pydantic.BaseModel)


def _is_pydantic_type(kind: type) -> bool:
    return kind.__module__ in ("pydantic.networks", "pydantic.types", "pydantic_core._pydantic_core")


def _is_same(one: Any, other: Any) -> bool:
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_is_same(item, other[key]) for key, item in one.items())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_is_same, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def _stands_for(data: Any, value: Any) -> bool:
    try:
        return _is_same(data, to_json(value))
    except TypeError:
        return False


def choices_of(hint: Any) -> list[Any]:
    """The types that an annotation allows."""
    if get_origin(hint) is Annotated:
        return choices_of(get_args(hint)[0])
    if get_origin(hint) in (Union, types.UnionType):
        return [choice for member in get_args(hint) for choice in choices_of(member)]
    return [type(None) if hint is None else hint]


def _kind_of(choice: Any) -> type | None:
    kind = get_origin(choice) or choice
    return kind if isinstance(kind, type) and kind not in (Any, object) else None


def json_types(hint: Any) -> list[str] | None:
    """The JSON Schema types of an annotation's values, if they are known."""
    found: list[str] = []
    for kind in map(_kind_of, choices_of(hint)):
        names = next((names for kinds, names in _JSON_TYPES if kind and issubclass(kind, kinds)), None)
        if not names:
            return None
        found += names
    return list(dict.fromkeys(found))


_JSON_TYPES: list[tuple[Any, list[str]]] = [
    (Enum, []),
    (type(None), ["null"]),
    (bool, ["boolean"]),
    (int, ["integer"]),
    (float | timedelta, ["number"]),
    (Decimal, ["number", "string"]),
    (str | bytes | date | time | UUID | PurePath, ["string"]),
    (Mapping, ["object"]),
    (Sequence | Set, ["array"]),
]


def from_json(data: Any, hint: Any, original: Any = NOTHING) -> Any:
    """The value of that annotation for which `data` stands. Whatever of `original` it still stands for is kept.

    Raises ValueError if there is none.
    """
    if original is not NOTHING and _stands_for(data, original):
        return original
    # Of a union's members, the one that was given is the likeliest.
    choices = sorted(choices_of(hint), key=lambda choice: _kind_of(choice) is not type(original))
    causes = []
    for choice in choices:
        try:
            return _as_choice(data, choice, original)
        except (ValueError, TypeError, ArithmeticError) as error:
            causes.append(str(error))
    raise ValueError(causes[0])


def _as_choice(data: Any, choice: Any, original: Any) -> Any:
    if get_origin(choice) is Literal:
        return _one_of(data, get_args(choice))
    kind = _kind_of(choice)
    if kind is not None:
        return _as_kind(data, kind, get_args(choice), original)
    # With no annotation to go by, an edit keeps the type of what it replaces where it can.
    try:
        return data if original is NOTHING else _as_kind(data, type(original), (), original)
    except (ValueError, TypeError, ArithmeticError):
        return data


def _one_of(data: Any, values: Sequence[Any]) -> Any:
    for value in values:
        if _stands_for(data, value):
            return value
    raise ValueError(f"expected one of {to_json(values)}, not {data!r}")


def _as_kind(data: Any, kind: Any, inner: tuple[Any, ...], original: Any) -> Any:
    is_number = type(data) in (int, float)
    if issubclass(kind, Enum):
        return _one_of(data, list(kind))
    if _is_model(kind):
        return _as_model(data, kind, original)
    if isinstance(data, dict) and dataclasses.is_dataclass(kind):
        hints = hints_of(kind)
        parts = {
            key: from_json(item, hints.get(key, Any), getattr(original, key, NOTHING)) for key, item in data.items()
        }
        return typing.cast(Any, kind)(**parts)
    if isinstance(data, dict) and issubclass(kind, Mapping):
        return _as_dict(data, kind, inner, original)
    if isinstance(data, list) and issubclass(kind, Sequence | Set) and not issubclass(kind, str | bytes):
        return _as_collection(data, kind, inner, original)
    if kind is type(data):
        return data
    if is_number and kind is float:
        return float(data)
    if is_number and kind is timedelta:
        return timedelta(seconds=data)
    if (is_number or isinstance(data, str)) and kind is Decimal and _is_decimal(str(data)):
        return Decimal(str(data))
    if isinstance(data, str):
        if kind in (datetime, date, time):
            # Python 3.10 does not read a Z.
            return kind.fromisoformat(data.replace("Z", "+00:00"))
        if kind is bytes:
            return base64.b64decode(data, validate=True)
        if issubclass(kind, str | UUID | PurePath) or _is_pydantic_type(kind):
            return kind(data)
    raise ValueError(f"expected {kind.__name__}, not {data!r}")


def _is_decimal(text: str) -> bool:
    try:
        return Decimal(text).is_finite()
    except ArithmeticError:
        return False


def _as_model(data: Any, kind: Any, original: Any) -> Any:
    if isinstance(original, kind) and isinstance(data, dict):
        # Its JSON has stars for secrets and lacks excluded fields, so those come from the original.
        shown = to_json(original)
        hidden = {key: item for key, item in original if key not in shown}
        data = hidden | {key: from_json(item, Any, getattr(original, key, NOTHING)) for key, item in data.items()}
    return kind.model_validate(data, by_name=True, strict=False)


def _as_dict(data: dict[str, Any], kind: Any, inner: tuple[Any, ...], original: Any) -> dict[Any, Any]:
    key_hint, item_hint = inner if len(inner) == 2 else (Any, Any)
    hints = hints_of(kind) if hasattr(kind, "__total__") else {}
    before = original if isinstance(original, Mapping) else {}
    keys = {str(to_json(key)): key for key in before}
    result = {}
    for name, item in data.items():
        key = keys[name] if name in keys else int(name) if key_hint is int else from_json(name, key_hint)
        result[key] = from_json(item, hints.get(name, item_hint), before.get(key, NOTHING))
    return result


def _as_collection(data: list[Any], kind: Any, inner: tuple[Any, ...], original: Any) -> Any:
    is_fixed = kind is tuple and inner and ... not in inner
    hints = inner if is_fixed else [inner[0] if inner else Any] * len(data)
    # Items are matched by place only if none was added or removed. Otherwise one might get another's secret.
    is_aligned = isinstance(original, Sequence) and len(original) == len(data)
    befores = original if is_aligned else [NOTHING] * len(data)
    items = [from_json(*each) for each in zip(data, hints, befores, strict=True)]
    if hasattr(kind, "_fields"):
        return kind(*items)
    return items if issubclass(list, kind) else set(items) if issubclass(set, kind) else kind(items)


def hints_of(owner: Any) -> dict[str, Any]:
    """A function's or a class's annotations. One that names a type imported only for type checkers is left out."""
    try:
        return typing.get_type_hints(owner, include_extras=True)
    except (NameError, TypeError, AttributeError):
        names = vars(sys.modules[owner.__module__]) if owner.__module__ in sys.modules else {}
        hints: dict[str, Any] = {}
        for name, written in getattr(owner, "__annotations__", {}).items():
            alone = types.SimpleNamespace(__annotations__={name: written})
            try:
                hints |= typing.get_type_hints(alone, names, include_extras=True)
            except (NameError, TypeError, AttributeError):
                continue
        return hints
