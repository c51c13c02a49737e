"""A fraud service, in both forms.

python fraud_service.py 9000    [fraud]  url = "http://127.0.0.1:9000/check"  secret = "..."
python fraud_service.py         [fraud]  task_queue = "fraud"
"""

import asyncio
import sys
from typing import Any

from temporalio import activity
from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.worker import Worker

import signed_http

BLOCKED_PAYEES = {"beta:mallory"}
REVIEW_ABOVE_MINOR = 50_00


def check(request: dict[str, Any]) -> dict[str, str]:
    """May be asked more than once about a transfer. An exception means "ask again"."""
    payees = {request["target_account_id"], *(split["account_id"] for split in request.get("splits", []))}
    if payees & BLOCKED_PAYEES:
        return {"decision": "deny", "reason": "a payee is blocked"}
    if request["amount"]["amount"] > REVIEW_ABOVE_MINOR:
        return {"decision": "review", "reason": "an unusually large amount"}
    return {"decision": "allow"}


@activity.defn(name="CheckFraud")
async def check_fraud(request: dict[str, Any]) -> dict[str, str]:
    return check(request)


async def poll() -> None:
    client = await Client.connect(**ClientConfig.load_client_connect_config())
    await Worker(client, task_queue="fraud", activities=[check_fraud]).run()


if __name__ == "__main__":
    if len(sys.argv) > 1:
        signed_http.serve(int(sys.argv[1]), {"check": check})
    else:
        asyncio.run(poll())
