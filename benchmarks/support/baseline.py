"""`react`, with the support agent's writes, its look-ups as tools, and the policy as text."""

from pathlib import Path
from typing import Any

from scoregraph import Context, ToolError, react, tool
from scoregraph.graphs.support import policy
from scoregraph.graphs.support.guided import mentions
from scoregraph.graphs.support.records import Shop
from scoregraph.graphs.support.writes import WRITES


@tool(risk="read")
async def find_customer(context: Context, email: str = "", name: str = "", zip: str = "") -> Any:
    """Identify a customer by email, or by name and zip code. Gives their id, orders and cards."""
    shop = Shop(context.tenant)
    for row in await shop.customers([email.lower()], [zip]):
        full = f"{row['first_name']} {row['last_name']}"
        if row["email"].lower() == email.lower() or full.lower() == name.lower():
            return {
                "customer_id": row["id"],
                "orders": [order.order_id for order in await shop.orders(row["id"])],
                "payment_methods": list(await shop.methods(row["id"])),
            }
    raise ToolError("There is no such customer.")


@tool(risk="read")
async def get_order(customer_id: str, order_id: str, context: Context) -> Any:
    """Look up an order's status, items and payment."""
    order = policy.own_order(await Shop(context.tenant).orders(customer_id), order_id)
    return {
        "status": order.status,
        "items": [*map(str, order.items)],
        "paid": order.original_method,
    }


@tool(risk="read")
async def search_products(product: str, context: Context) -> list[str]:
    """List a product's variants that are in stock, with their prices."""
    shop = Shop(context.tenant)
    items = await shop.items(list(mentions.products(product, await shop.product_names())))
    return [str(item) for item in items if item.available]


@tool(risk="read")
async def list_discounts(context: Context) -> Any:
    """List the valid discount codes."""
    return await Shop(context.tenant).discounts()


def agent(folder: Path) -> Any:
    tools = [find_customer, get_order, search_products, list_discounts, *WRITES]
    return react(tools, instructions=(folder / "policy.md").read_text("utf-8"), iterations=6)
