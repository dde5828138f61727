"""An MCP server made with the official Python SDK. Run it: python mcp_shop.py LEDGER [stdio|http|stateless|sse]"""

import socket
import sys
from datetime import datetime
from pathlib import Path
from typing import Annotated

import uvicorn
from mcp.server.mcpserver import Elicit, MCPServer, Resolve
from pydantic import BaseModel, Field

ledger, transport = Path(sys.argv[1]), sys.argv[2]
shop = MCPServer("shop", log_level="ERROR")


class Address(BaseModel):
    city: str
    express: bool = False


def ask_for_address() -> Elicit[Address]:
    return Elicit("Where should it go?", Address)


@shop.tool()
def book(code: Annotated[str, Field(pattern=r"(?i)^(?P<row>[a-z])\d+$")], at: datetime, note: str | None = None) -> str:
    return f"Booked {code} at {at:%H:%M}."


@shop.tool()
def sizes() -> list[int]:
    return [38, 40]


@shop.tool()
def ship(order: str, address: Annotated[Address, Resolve(ask_for_address)]) -> Address:
    with ledger.open("a") as lines:
        lines.write(f"{order}\n")
    return address


if transport == "stdio":
    shop.run()
else:
    app = shop.sse_app() if transport == "sse" else shop.streamable_http_app(stateless_http=transport == "stateless")
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/{'sse' if transport == 'sse' else 'mcp'}", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])
