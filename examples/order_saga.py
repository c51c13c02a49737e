"""An order: reserve stock, pay through Remit, ship. It runs on the task queue "orders"."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.exceptions import (
    ActivityError,
    ApplicationError,
    CancelledError,
    ChildWorkflowError,
    FailureError,
)

with workflow.unsafe.imports_passed_through():
    from temporalio.client import Client
    from temporalio.envconfig import ClientConfig
    from temporalio.worker import Worker

    from warehouse import check_address, release, reserve, ship

STEP = timedelta(seconds=10)
Payment = workflow.ChildWorkflowHandle[Any, Any]


@dataclass
class Order:
    id: str
    buyer: str
    seller: str
    price_minor: int
    address: str


@workflow.defn
class OrderSaga:
    @workflow.run
    async def run(self, order: Order) -> str:
        payment: Payment | None = None
        try:
            await workflow.execute_activity(reserve, order.id, schedule_to_close_timeout=STEP)
            payment = await hold(order)
            await workflow.execute_activity(check_address, order.address, schedule_to_close_timeout=STEP)
            decision = "capture_transaction_signal"
        except (ActivityError, asyncio.CancelledError):
            decision = "cancel_transaction_signal"

        # The capture is the point of no return, and only the payment's own ending says whether it
        # happened: the buyer may lack the money, or the hold may have expired.
        is_paid = payment is not None and await decide(payment, decision)
        # A reservation that timed out may yet arrive, so the release is sent in every such case.
        await workflow.execute_activity(ship if is_paid else release, order.id, start_to_close_timeout=STEP)
        return "shipped" if is_paid else "abandoned"


async def hold(order: Order) -> Payment:
    request = {
        "transaction_id": f"order-{order.id}",
        "source_account_id": order.buyer,
        "target_account_id": order.seller,
        "amount": {"amount": order.price_minor, "currency": "USD"},
        "hold_seconds": 15 * 60,
    }
    return await workflow.start_child_workflow(
        "MoneyTransfer",
        request,
        id=f"transfer-order-{order.id}",
        task_queue="remit",
        # If this saga is terminated, the hold still expires and refunds.
        parent_close_policy=workflow.ParentClosePolicy.ABANDON,
    )


async def decide(payment: Payment, signal: str) -> bool:
    with suppress(FailureError):  # It has closed already.
        await payment.signal(signal)
    try:
        await payment
    except ChildWorkflowError as error:
        # These two are Remit's own word that the seller was not paid. A terminated run may have paid.
        if isinstance(error.cause, ApplicationError | CancelledError):
            return False
        raise
    return True


async def main() -> None:
    client = await Client.connect(**ClientConfig.load_client_connect_config())
    steps = [reserve, release, check_address, ship]
    await Worker(client, task_queue="orders", workflows=[OrderSaga], activities=steps).run()


if __name__ == "__main__":
    asyncio.run(main())
