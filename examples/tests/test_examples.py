"""The examples against a real worker:  cargo with-services python -m pytest examples"""

import asyncio
import base64
import importlib
import json
import os
import socket
import sqlite3
import subprocess
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir, closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pytest
from standardwebhooks import Webhook
from temporalio.client import Client
from temporalio.envconfig import ClientConfig

EXAMPLES = Path(__file__).parent.parent
SECRET = base64.b64encode(os.urandom(32)).decode()
SETTINGS = '[fraud]\ntask_queue = "fraud"\n[rails.napas]\ntask_queue = "napas"\n'


class Site:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/"
        (folder / "remit.toml").write_text(Path(os.environ["REMIT_CONFIG"]).read_text() + SETTINGS)
        own = {
            "REMIT_CONFIG": str(folder / "remit.toml"),
            "REMIT_WEBHOOK_URL": self.url,
            "REMIT_WEBHOOK_SECRET": SECRET,
        }
        self.environment = os.environ | own

    def remit(self, arguments: str) -> dict[str, Any]:
        ran = subprocess.run(
            ["remit", "--json", *arguments.split()], env=self.environment, capture_output=True
        )
        assert ran.stdout, ran.stderr
        return json.loads(ran.stdout)

    def rows(self, database: str, query: str) -> list[tuple[Any, ...]]:
        with closing(sqlite3.connect(self.folder / database)) as db:
            return db.execute(query).fetchall()

    def account(self, name: str, balance: int) -> None:
        self.remit(f"account open {name} --currency USD")
        if balance:
            self.remit(f"account fund {name} {balance}")

    def balance_minor(self, name: str) -> int:
        return self.remit(f"account show {name}")["balance_minor"]


@pytest.fixture(scope="module")
def site(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Site]:
    site = Site(tmp_path_factory.mktemp("examples"))
    scripts = [
        ["fraud_service.py"],
        ["bank_rail.py"],
        ["order_saga.py"],
        ["webhook_receiver.py", str(site.port)],
    ]
    commands = [[sys.executable, str(EXAMPLES / name), *rest] for name, *rest in scripts]
    with ExitStack() as stack, (site.folder / "output").open("a") as output:
        for command in [*commands, ["remit-worker", "--listen", "127.0.0.1:0"]]:
            process = subprocess.Popen(command, cwd=site.folder, env=site.environment, stdout=output)
            stack.enter_context(process)
            stack.callback(process.kill)
        yield site
        assert site.remit("reconcile")["in_flight_minor"] == {}


def until(holds: Callable[[], bool]) -> None:
    give_up_at = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < give_up_at
        time.sleep(0.1)


def test_the_fraud_service_allows_denies_and_asks_for_review(site: Site) -> None:
    for name, balance in [("alpha:alice", 100), ("beta:bob", 0), ("beta:mallory", 0)]:
        site.account(name, balance)
    assert site.remit("transfer alpha:alice beta:bob 10 USD")["status"] == "COMPLETED"
    assert site.remit("transfer alpha:alice beta:mallory 10 USD")["failure_reason"] == "fraud_denied"
    assert site.remit("transfer alpha:alice beta:bob 60 USD --id big")["status"] == "MANUAL_REVIEW"
    assert site.remit("approve big")["status"] == "COMPLETED"
    assert site.balance_minor("alpha:alice") == 30_00


def test_the_bank_pays_once_even_when_its_reply_is_lost(site: Site) -> None:
    site.account("alpha:ann", 100)
    states = [site.remit(f"transfer alpha:ann napas:012{last} 10 USD --id p{last}") for last in (1, 9, 0)]
    assert [state["status"] for state in states] == ["COMPLETED", "COMPLETED", "COMPENSATED"]
    assert states[1]["bank_reference"] == "FT00000002"
    assert site.rows("bank.db", "SELECT key FROM payouts WHERE outcome = 'applied'") == [
        ("alpha:p1",),
        ("alpha:p9",),
    ]
    assert site.balance_minor("alpha:ann") == 80_00


@pytest.mark.parametrize(
    ("order_id", "price_minor", "address", "result", "stock", "left_minor"),
    [
        ("sound", 20_00, "1 Main St", "shipped", "shipped", 10_00),
        ("dear", 40_00, "1 Main St", "abandoned", "released", 30_00),
        ("free", 0, "1 Main St", "abandoned", "released", 30_00),
        ("lost", 20_00, "", "abandoned", "released", 30_00),
    ],
)
def test_an_order_is_paid_and_shipped_or_neither(
    site: Site, order_id: str, price_minor: int, address: str, result: str, stock: str, left_minor: int
) -> None:
    buyer = f"alpha:{order_id}"
    site.account(buyer, 30)
    site.account("beta:shop", 0)
    order = {
        "id": order_id,
        "buyer": buyer,
        "seller": "beta:shop",
        "price_minor": price_minor,
        "address": address,
    }

    async def place() -> str:
        client = await Client.connect(**ClientConfig.load_client_connect_config())
        return await client.execute_workflow("OrderSaga", order, id=f"order-{order_id}", task_queue="orders")

    assert asyncio.run(asyncio.wait_for(place(), 60)) == result
    assert (order_id, stock) in site.rows("warehouse.db", "SELECT * FROM orders")
    assert site.balance_minor(buyer) == left_minor


def test_a_release_that_overtakes_its_reservation_leaves_nothing_reserved(tmp_path: Path) -> None:
    with chdir(tmp_path):
        warehouse = importlib.import_module("warehouse")
    asyncio.run(warehouse.release("late"))
    asyncio.run(warehouse.reserve("late"))
    assert warehouse.stock.execute("SELECT * FROM orders").fetchall() == [("late", "released")]


def test_the_receiver_checks_signatures_and_drops_duplicates(site: Site) -> None:
    def printed(line: str) -> int:
        return (site.folder / "output").read_text().splitlines().count(line)

    site.remit("transfer alpha:nobody beta:bob 1 USD --id told")
    until(lambda: printed("transfer.failed told") == 1)
    [(event_id, body)] = [row for row in site.rows("inbox.db", "SELECT * FROM events") if '"told"' in row[1]]

    def post(secret: str) -> int:
        now = datetime.now(UTC)
        signature = Webhook(secret).sign(event_id, now, body)
        headers = {
            "webhook-id": event_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": signature,
        }
        try:
            return urllib.request.urlopen(urllib.request.Request(site.url, body.encode(), headers)).status
        except urllib.error.HTTPError as error:
            return error.code

    assert (post(SECRET), post(base64.b64encode(b"another secret").decode())) == (204, 401)
    assert printed("transfer.failed told") == 1
