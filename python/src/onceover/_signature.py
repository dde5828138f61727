"""A function's parameters, as the arguments of a tool."""

import inspect
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from ._errors import ToolError
from ._frameworks import is_injected
from ._values import NOTHING, from_json, hints_of, json_types, to_json

_TYPE_NAMES = {
    type(None): ["null"],
    bool: ["boolean"],
    int: ["integer", "number"],
    float: ["number"],
    str: ["string"],
    list: ["array"],
    dict: ["object"],
}


class Signature:
    def __init__(self, function: Callable[..., Any], ignored: Sequence[str]) -> None:
        self.function = function
        self.declared = inspect.signature(function)
        self.parameters = self.declared.parameters
        for name in ignored:
            if name not in self.parameters:
                raise TypeError(f"ignore names {name!r}, which is not a parameter of {function.__name__}.")
        self.ignored = {*ignored, *(name for name in list(self.parameters)[:1] if name in ("self", "cls"))}
        # The names of the *args and **kwargs parameters, if it has them.
        kinds = {parameter.kind: name for name, parameter in self.parameters.items()}
        self.rest = kinds.get(inspect.Parameter.VAR_POSITIONAL)
        self.keywords = kinds.get(inspect.Parameter.VAR_KEYWORD)

    @cached_property
    def hints(self) -> dict[str, Any]:
        """Read at the first call, when the types that they name have all been defined."""
        return hints_of(self.function)

    def hint(self, name: str) -> Any:
        return Any if name == self.rest else self.hints.get(name, Any)

    def values_of(self, args: dict[str, Any]) -> dict[str, Any]:
        """Stored arguments as their annotated types, for a call that has no caller here."""
        return {name: from_json(data, self.hint(name)) for name, data in args.items()}

    def bind(self, values: dict[str, Any]) -> "Binding":
        """A call with these values by name, whatever kinds the parameters are. Raises TypeError if they do not fit."""
        named = dict(values)
        positional: list[Any] = []
        for name, parameter in self.parameters.items():
            if name == self.rest:
                positional += named.pop(name, [])
            elif parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
                positional.append(named.pop(name, parameter.default))
                if positional[-1] is parameter.empty:
                    raise TypeError(f"{self.function.__name__} needs the argument {name}, which was not given.")
        return Binding(self, tuple(positional), named)


class Binding:
    """The values that one caller gave. `args` is what the server, its rules and its approvers see of them."""

    def __init__(self, signature: Signature, positional: tuple[Any, ...], named: dict[str, Any]) -> None:
        self.signature = signature
        bound = signature.declared.bind(*positional, **named)
        given = set(bound.arguments)
        bound.apply_defaults()
        self.values = dict(bound.arguments)
        if signature.keywords:
            extra = self.values.pop(signature.keywords)
            given |= set(extra)
            self.values |= extra
        self.args: dict[str, Any] = {}
        for name, value in self.values.items():
            parameter = name if name in signature.parameters else signature.keywords
            if parameter in signature.ignored or is_injected(signature.hint(name), value):
                continue
            try:
                self.args[name] = to_json(value)
            except TypeError as error:
                # A default with no JSON form is a marker, and nobody's choice.
                if name in given:
                    fix = f'If your own code supplies it, say so: @guard.tool(ignore=["{parameter}"]).'
                    raise TypeError(f"The argument {name} cannot be put to an approver: {error}. {fix}") from None

    def schema(self) -> dict[str, Any]:
        """Loose, but enough to turn away an edit that misspells a name or gives the wrong type."""
        properties = {}
        for name, value in self.args.items():
            types = json_types(self.signature.hint(name)) or []
            # Python does not enforce annotations, so a caller may already have gone outside one.
            fits = any(isinstance(value, kind) and {*names} & {*types} for kind, names in _TYPE_NAMES.items())
            properties[name] = {"type": types} if fits else {}
        # Even those with defaults: the approver must see every value that the function gets.
        required = [name for name in self.args if name in self.signature.parameters]
        is_open = self.signature.keywords not in (None, *self.signature.ignored)
        return {"type": "object", "properties": properties, "required": required, "additionalProperties": is_open}

    def values_for(self, args: dict[str, Any]) -> dict[str, Any]:
        """Every parameter's value in a call with these arguments, which a person may have edited."""
        values = {name: value for name, value in self.values.items() if name not in self.args}
        for name, data in args.items():
            if name in values:
                raise ToolError(f"The call was not made: {name} is supplied by the app, and cannot be edited.")
            try:
                values[name] = from_json(data, self.signature.hint(name), self.values.get(name, NOTHING))
            except ValueError as error:
                raise ToolError(f"The call was not made, since its edited {name} does not fit: {error}") from None
        return values

    def prepare(self, args: dict[str, Any]) -> Callable[[], Any]:
        """The call of the function with exactly these arguments."""
        signature, values = self.signature, self.values_for(args)
        arguments = {name: values.pop(name) for name in signature.parameters if name in values}
        missing = [name for name in signature.parameters if name not in arguments and name != signature.keywords]
        if missing or (values and not signature.keywords):
            cause = f"lacks {missing[0]}" if missing else f"has the unknown {next(iter(values))}"
            raise ToolError(f"The call was not made, since its edit {cause}.")
        if signature.keywords:
            arguments[signature.keywords] = values
        bound = inspect.BoundArguments(signature.declared, arguments)
        return lambda: signature.function(*bound.args, **bound.kwargs)
