"""Stands in for a payment provider: each refund is a line of a file."""

import os
from decimal import Decimal


def send_refund(order_id: str, amount: Decimal) -> str:
    with open(os.environ.get("REFUNDS_FILE", "refunds.txt"), "a") as refunds:
        refunds.write(f"{order_id} {amount}\n")
    return f"Refunded {amount} for {order_id}."
