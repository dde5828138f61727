"""Makes an agent's tools ask first and act once, through an Onceover server."""

from ._call import Call, current_call
from ._errors import GuardError, OnceoverError, ToolError
from ._guard import Guard
from ._options import Actor, CallOptions, NamedCall, ToolOptions

__all__ = [
    "Actor",
    "Call",
    "CallOptions",
    "Guard",
    "GuardError",
    "NamedCall",
    "OnceoverError",
    "ToolError",
    "ToolOptions",
    "current_call",
]
