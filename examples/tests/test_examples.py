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


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Site:
    def __init__(self, folder: Path, form: str) -> None:
        self.folder, self.form = folder, form
        self.port, fraud, bank = free_port(), free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.port}/"
        self.scripts = [["order_saga.py"], ["webhook_receiver.py", str(self.port)]]
        if form == "url":
            self.scripts += [["fraud_service.py", str(fraud)], ["bank_rail.py", str(bank)]]
            settings = f'[fraud]\nurl = "http://127.0.0.1:{fraud}/check"\nsecret = "{SECRET}"\n'
            settings += f'[rails.napas]\nurl = "http://127.0.0.1:{bank}"\nsecret = "{SECRET}"\n'
        else:
            self.scripts += [["fraud_service.py"], ["bank_rail.py"]]
            settings = '[fraud]\ntask_queue = "fraud"\n[rails.napas]\ntask_queue = "napas"\n'
        (folder / "remit.toml").write_text(Path(os.environ["REMIT_CONFIG"]).read_text() + settings)
        own = {
            "REMIT_CONFIG": str(folder / "remit.toml"),
            "REMIT_WEBHOOK_URL": self.url,
            "REMIT_WEBHOOK_SECRET": SECRET,
            "REMIT_SERVICE_SECRET": SECRET,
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


@pytest.fixture(scope="module", params=["url", "queue"])
def site(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Site]:
    """The two forms run in turn on the same ledgers, so tests put the form in their names."""
    site = Site(tmp_path_factory.mktemp("examples"), request.param)
    commands = [[sys.executable, str(EXAMPLES / name), *rest] for name, *rest in site.scripts]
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
    alice, big = f"alpha:alice-{site.form}", f"big-{site.form}"
    for name, balance in [(alice, 100), ("beta:bob", 0), ("beta:mallory", 0)]:
        site.account(name, balance)
    assert site.remit(f"transfer {alice} beta:bob 10 USD")["status"] == "COMPLETED"
    assert site.remit(f"transfer {alice} beta:mallory 10 USD")["failure_reason"] == "fraud_denied"
    assert site.remit(f"transfer {alice} beta:bob 60 USD --id {big}")["review"]["reason"] == "fraud_review"
    assert site.remit(f"approve {big}")["status"] == "COMPLETED"
    assert site.balance_minor(alice) == 30_00


def test_the_bank_pays_once_even_when_its_reply_is_lost(site: Site) -> None:
    ann = f"alpha:ann-{site.form}"
    site.account(ann, 100)
    states = [site.remit(f"transfer {ann} napas:012{n} 10 USD --id {site.form}{n}") for n in (1, 9, 0)]
    assert [state["status"] for state in states] == ["COMPLETED", "COMPLETED", "COMPENSATED"]
    assert states[1]["bank_reference"] == "FT00000002"
    assert site.rows("bank.db", "SELECT key FROM payouts WHERE outcome = 'applied'") == [
        (f"alpha:{site.form}1",),
        (f"alpha:{site.form}9",),
    ]
    assert site.balance_minor(ann) == 80_00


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
    order_id = f"{order_id}-{site.form}"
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

    told = f"told-{site.form}"
    site.remit(f"transfer alpha:nobody beta:bob 1 USD --id {told}")
    until(lambda: printed(f"transfer.failed {told}") == 1)
    [(event_id, body)] = [row for row in site.rows("inbox.db", "SELECT * FROM events") if told in row[1]]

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
    assert printed(f"transfer.failed {told}") == 1
