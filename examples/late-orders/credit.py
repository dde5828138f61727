import asyncio

ids = await tools.list_orders()
orders = await asyncio.gather(*(tools.get_order(order_id=id) for id in ids))
late = [order for order in orders if order["days_late"] > 7]

for order in late:
    await tools.credit(order_id=order["id"], amount=order["total"] // 10)

print(f"Credited {len(late)} of {len(orders)} orders.")
