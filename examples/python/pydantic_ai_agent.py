"""A Pydantic AI agent. The three marked lines are all that guards it.

Usage: python pydantic_ai_agent.py PROVIDER:MODEL "Refund 20 for order A1"
"""

import sys
from decimal import Decimal
from typing import Any

from onceover import Guard  # guard
from pydantic_ai import Agent, RunContext
from shop import send_refund

guard = Guard(app="billing")  # guard
agent = Agent()


@agent.tool
@guard.tool()  # guard
async def refund(ctx: RunContext[Any], order_id: str, amount: Decimal) -> str:
    """Refund an order."""
    return send_refund(order_id, amount)


def answer(model: Any, message: str) -> str:
    return agent.run_sync(message, model=model).output


if __name__ == "__main__":
    print(answer(*sys.argv[1:]))
