"""The activities of the order saga. Each is safe to repeat."""

import sqlite3

from temporalio import activity
from temporalio.exceptions import ApplicationError

stock = sqlite3.connect("warehouse.db")
stock.execute("CREATE TABLE IF NOT EXISTS orders (id TEXT PRIMARY KEY, state TEXT)")


@activity.defn
async def reserve(order_id: str) -> None:
    """Does nothing if the release came first."""
    with stock:
        stock.execute("INSERT OR IGNORE INTO orders VALUES (?, 'reserved')", (order_id,))


@activity.defn
async def release(order_id: str) -> None:
    """Takes the reservation's key even if there is none yet, as Remit's fence does."""
    with stock:
        stock.execute("INSERT OR REPLACE INTO orders VALUES (?, 'released')", (order_id,))


@activity.defn
async def check_address(address: str) -> None:
    if not address.strip():
        raise ApplicationError("there is no address to ship to", non_retryable=True)


@activity.defn
async def ship(order_id: str) -> None:
    with stock:
        stock.execute("UPDATE orders SET state = 'shipped' WHERE id = ?", (order_id,))
