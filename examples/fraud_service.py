"""A fraud service. In remit.toml:  [fraud]  task_queue = "fraud" """

import asyncio
from typing import Any

from temporalio import activity
from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.worker import Worker

BLOCKED_PAYEES = {"beta:mallory"}
REVIEW_ABOVE_MINOR = 50_00


@activity.defn(name="CheckFraud")
async def check_fraud(request: dict[str, Any]) -> dict[str, str]:
    """May be asked more than once about a transfer. An exception means "ask again"."""
    if request["target_account_id"] in BLOCKED_PAYEES:
        return {"decision": "deny", "reason": "the payee is blocked"}
    if request["amount"]["amount"] > REVIEW_ABOVE_MINOR:
        return {"decision": "review", "reason": "an unusually large amount"}
    return {"decision": "allow"}


async def main() -> None:
    client = await Client.connect(**ClientConfig.load_client_connect_config())
    await Worker(client, task_queue="fraud", activities=[check_fraud]).run()


if __name__ == "__main__":
    asyncio.run(main())
