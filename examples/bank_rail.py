"""A simulated bank, in both forms.

python bank_rail.py 9001    [rails.napas]  url = "http://127.0.0.1:9001"  secret = "..."
python bank_rail.py         [rails.napas]  task_queue = "napas"

An account that ends in 0 is closed. One that ends in 9 is paid, and the first reply is lost.
"""

import asyncio
import sqlite3
import sys
from contextlib import closing
from datetime import UTC, datetime
from typing import Any

from temporalio import activity
from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.worker import Worker

import signed_http


def settle(order: dict[str, Any], outcome: str) -> tuple[dict[str, str], bool]:
    """The first outcome under a key stands, so a send and its fence cannot both happen."""
    row = (order["key"], outcome, order["request"]["amount"]["amount"])
    with closing(sqlite3.connect("bank.db")) as bank, bank:
        bank.execute(
            "CREATE TABLE IF NOT EXISTS payouts (key TEXT PRIMARY KEY, outcome TEXT, amount INTEGER)"
        )
        is_first = bank.execute("INSERT OR IGNORE INTO payouts VALUES (?, ?, ?)", row).rowcount == 1
        number, stored = bank.execute("SELECT rowid, outcome FROM payouts WHERE key = ?", row[:1]).fetchone()
    return {"outcome": stored, "reference": f"FT{number:08}"}, is_first


def send(order: dict[str, Any]) -> dict[str, str]:
    if datetime.now(UTC) >= datetime.fromisoformat(order["send_before"]):
        return {"outcome": "unknown"}
    account = order["request"]["target_account_id"]
    reply, is_first = settle(order, "rejected" if account.endswith("0") else "applied")
    if account.endswith("9") and is_first:
        raise ConnectionError("the bank's reply was lost")
    return reply


def fence(order: dict[str, Any]) -> dict[str, str]:
    """A bank that cannot block a key must answer "unknown" where this one answers "fenced"."""
    return settle(order, "fenced")[0]


@activity.defn(name="SendPayout")
async def send_payout(order: dict[str, Any]) -> dict[str, str]:
    return send(order)


@activity.defn(name="FencePayout")
async def fence_payout(order: dict[str, Any]) -> dict[str, str]:
    return fence(order)


async def poll() -> None:
    client = await Client.connect(**ClientConfig.load_client_connect_config())
    await Worker(client, task_queue="napas", activities=[send_payout, fence_payout]).run()


if __name__ == "__main__":
    if len(sys.argv) > 1:
        signed_http.serve(int(sys.argv[1]), {"send": send, "fence": fence})
    else:
        asyncio.run(poll())
