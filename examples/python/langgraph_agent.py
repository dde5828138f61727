"""A LangGraph agent. The three marked lines are all that guards it.

Usage: python langgraph_agent.py PROVIDER:MODEL "Refund 20 for order A1"
"""

import sys
import uuid
from decimal import Decimal
from typing import Any

from langchain.agents import create_agent
from langchain.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from onceover import Guard  # guard
from shop import send_refund

guard = Guard(app="billing")  # guard


@tool
@guard.tool()  # guard
def refund(order_id: str, amount: Decimal) -> str:
    """Refund an order."""
    return send_refund(order_id, amount)


def make_agent(model: Any, checkpointer: Any) -> Any:
    return create_agent(model, [refund], checkpointer=checkpointer)


def answer(model: Any, message: str) -> str:
    agent = make_agent(model, InMemorySaver())
    state = agent.invoke({"messages": [message]}, {"configurable": {"thread_id": str(uuid.uuid4())}})
    return str(state["messages"][-1].text)


if __name__ == "__main__":
    print(answer(*sys.argv[1:]))
