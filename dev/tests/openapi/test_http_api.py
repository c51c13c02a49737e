"""The OpenAPI document against a real worker:  cargo with-services python -m pytest dev/tests/openapi"""

import importlib
import json
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
    "ignored_auth",
]


@dataclass
class Api:
    url: str
    key: str
    folder: Path


def remit(arguments: str) -> str:
    return subprocess.run(["remit", *arguments.split()], check=True, capture_output=True, text=True).stdout


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="module")
def api(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Api]:
    folder = tmp_path_factory.mktemp("api")
    key, lines = remit("key new shop --may read,send,fund,approve,operate").split("\n\n")
    (folder / "remit.toml").write_text(Path(os.environ["REMIT_CONFIG"]).read_text() + lines)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    own = {"REMIT_CONFIG": str(folder / "remit.toml"), "REMIT_API_LISTEN": f"127.0.0.1:{port}"}
    command = ["remit-worker", "--listen", "127.0.0.1:0"]
    with (
        (folder / "worker.log").open("w") as log,
        subprocess.Popen(command, env=os.environ | own, stderr=log) as worker,
    ):
        while not is_listening(port):
            assert worker.poll() is None, (folder / "worker.log").read_text()
            time.sleep(0.05)
        yield Api(f"http://127.0.0.1:{port}", key, folder)
        worker.terminate()


def test_a_generated_client_completes_a_checkout(api: Api, monkeypatch: pytest.MonkeyPatch) -> None:
    generate = ["openapi-python-client", "generate", "--meta", "none", "--fail-on-warning"]
    where = ["--url", f"{api.url}/openapi.json", "--output-path", "remit_client"]
    subprocess.run([*generate, *where], cwd=api.folder, check=True)
    monkeypatch.syspath_prepend(api.folder)
    client = importlib.import_module("remit_client").AuthenticatedClient(api.url, api.key)
    models = importlib.import_module("remit_client.models")

    def call(status: int, operation: str, *path: str, **options: object) -> Any:  # noqa: ANN401
        reply = importlib.import_module(f"remit_client.api.{operation}").sync_detailed(
            *path, client=client, **options
        )
        assert reply.status_code == status, reply.content
        return reply.parsed

    def fee(minor: int) -> list[object]:
        return [models.Split(account_id="alpha:fees", amount_minor=minor)]

    accounts = ["alpha:alice", "beta:shop", "alpha:fees"]
    for account in accounts:
        call(200, "accounts.open_account", body=models.NewAccount(account=account, currency="USD"))
    call(200, "accounts.fund_account", "alpha:alice", body=models.NewFunding(id="f1", amount_minor=10000))
    order = models.NewTransfer(
        transaction_id="đơn/1",
        source_account_id="alpha:alice",
        target_account_id="beta:shop",
        amount=models.Money(amount=10000, currency="USD"),
        splits=fee(1000),
        hold_seconds=900,
    )
    assert call(202, "transfers.send_transfer", body=order).current_step == "hold"
    capture = models.Capture(amount_minor=8000, splits=fee(800))
    assert call(200, "transfers.capture_transfer", "alpha:đơn/1", body=capture).captured_minor == 8000
    reversal = models.Reversal(id="r1", amount_minor=2000, splits=fee(200))
    assert call(200, "transfers.reverse_transfer", "alpha:đơn/1", body=reversal).reversed_minor == 2000
    balances = [call(200, "accounts.get_account", account).balance_minor for account in accounts]
    assert balances == [4000, 5400, 600]
    order.transaction_id = "too-much"
    assert call(422, "transfers.send_transfer", body=order).code == "insufficient_funds"


def test_no_reply_is_a_server_error_or_outside_the_schema(api: Api) -> None:
    # What the document's examples name, so that they reach further than a 404.
    for account in ["alpha:alice", "beta:shop", "alpha:fees"]:
        remit(f"account open {account} --currency USD")
    remit("account fund alpha:alice 1000 --id opening")
    options = ["--checks", ",".join(CHECKS), "--max-examples", "20", "--seed", "1", "--no-color"]
    key = ["--header", f"Authorization: Bearer {api.key}"]
    subprocess.run(
        ["schemathesis", "run", f"{api.url}/openapi.json", *key, *options], cwd=api.folder, check=True
    )
    assert json.loads(remit("reconcile --json"))["breaks"] == 0
