"""A simulated bank. In remit.toml:  [rails.napas]  task_queue = "napas"

An account that ends in 0 is closed. One that ends in 9 is paid, and the first reply is lost.
"""

import asyncio
import sqlite3
from datetime import UTC, datetime
from typing import Any

from temporalio import activity
from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.worker import Worker

bank = sqlite3.connect("bank.db")
bank.execute("CREATE TABLE IF NOT EXISTS payouts (key TEXT PRIMARY KEY, outcome TEXT, amount INTEGER)")


def settle(order: dict[str, Any], outcome: str) -> dict[str, str]:
    """The first outcome under a key stands, so a send and its fence cannot both happen."""
    key, amount = order["key"], order["request"]["amount"]["amount"]
    with bank:
        bank.execute("INSERT OR IGNORE INTO payouts VALUES (?, ?, ?)", (key, outcome, amount))
    number, stored = bank.execute("SELECT rowid, outcome FROM payouts WHERE key = ?", (key,)).fetchone()
    return {"outcome": stored, "reference": f"FT{number:08}"}


@activity.defn(name="SendPayout")
async def send_payout(order: dict[str, Any]) -> dict[str, str]:
    if datetime.now(UTC) >= datetime.fromisoformat(order["send_before"]):
        return {"outcome": "unknown"}
    account = order["request"]["target_account_id"]
    reply = settle(order, "rejected" if account.endswith("0") else "applied")
    if account.endswith("9") and activity.info().attempt == 1:
        raise ConnectionError("the bank's reply was lost")
    return reply


@activity.defn(name="FencePayout")
async def fence_payout(order: dict[str, Any]) -> dict[str, str]:
    """A bank that cannot block a key must answer "unknown" where this one answers "fenced"."""
    return settle(order, "fenced")


async def main() -> None:
    client = await Client.connect(**ClientConfig.load_client_connect_config())
    await Worker(client, task_queue="napas", activities=[send_payout, fence_payout]).run()


if __name__ == "__main__":
    asyncio.run(main())
