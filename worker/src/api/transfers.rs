//! Sending, reading and listing transfers.

use axum::{Json, response::Response};
use remit_domain::{
    AccountId, BatchId, Invalid, Memo, Metadata, Money, Request, Split, State, Status, TransferId,
};
use remit_service::{Carrier, Cursor, Filter, OPEN, Page};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    Call, Result, Routes,
    answer::{self, Sent},
    body::Object,
    call::{DateTime, DryRun, Limit, Name},
};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(send_transfer, list_transfers)).routes(routes!(get_transfer))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({
    "transaction_id": "t1", "source_account_id": "alpha:alice", "target_account_id": "beta:shop",
    "amount": {"amount": 10000, "currency": "USD"}, "hold_seconds": 900,
    "splits": [{"account_id": "alpha:fees", "amount_minor": 1000}], "metadata": {"order": "1234"}
})))]
struct NewTransfer {
    /// Moves money once in the source's ledger, for ever. Beside an idempotency key it is only a label.
    transaction_id: Option<TransferId>,
    source_account_id: AccountId,
    target_account_id: AccountId,
    /// The total. Splits are carved out of it, and the target has the rest.
    amount: Money,
    #[serde(default)]
    #[schema(max_items = 100)]
    splits: Vec<Split>,
    memo: Option<Memo>,
    #[serde(default)]
    metadata: Metadata,
    /// Wait this long between the debit and the credit.
    delay_seconds: Option<u32>,
    /// Debit now, and refund unless it is captured within this time.
    hold_seconds: Option<u32>,
    /// How long the credit may be tried. The default is 900.
    deadline_seconds: Option<u32>,
    /// The same as the header `Idempotency-Key`.
    idempotency_key: Option<TransferId>,
    /// Have a `MoneyTransfer` carry it on from its debit, for its history in Temporal.
    #[serde(default)]
    workflow: bool,
}

/// Move money
///
/// The same request again gets the same answer, and moves nothing more.
#[utoipa::path(post, path = "/v1/transfers", tag = "transfers", request_body = NewTransfer,
    params(DryRun, ("Idempotency-Key" = Option<String>, Header, nullable = false, description = "The transfer's id")),
    responses((status = 200, description = "Completed", body = Sent), (status = 202, description = "Under way, held or in review", body = State)))]
async fn send_transfer(call: Call<DryRun>, Object(new): Object<NewTransfer>) -> Result<Response> {
    let key = call.id(new.idempotency_key)?;
    let no_id =
        || Invalid("the transfer has no id; give transaction_id, or the header Idempotency-Key".into());
    let id = new.transaction_id.or_else(|| key.clone()).ok_or_else(no_id)?;
    let request = Request {
        idempotency_key: key.filter(|key| *key != id),
        splits: new.splits,
        memo: new.memo,
        metadata: new.metadata,
        delay_seconds: new.delay_seconds,
        hold_seconds: new.hold_seconds,
        deadline_seconds: new.deadline_seconds,
        ..Request::new(id, new.source_account_id, new.target_account_id, new.amount)
    };
    if call.query.dry_run {
        return answer::transfer_forecast(call.api.service.forecast_transfer(&call.caller, request).await?);
    }
    let carrier = if new.workflow { Carrier::Workflow } else { Carrier::FirstTry };
    answer::sent(&call.caller, call.api.service.send(&call.caller, request, carrier, call.wait()).await?)
}

/// Read a transfer
#[utoipa::path(get, path = "/v1/transfers/{transfer}", tag = "transfers",
    responses((status = 200, description = "Its state, whatever that is", body = State)))]
async fn get_transfer(call: Call, Name(name): Name) -> Result<Json<State>> {
    Ok(Json(call.api.service.stored_transfer(&call.caller, &name).await?))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Search {
    /// One or several, with commas.
    #[param(example = "FAILED,COMPENSATED")]
    status: Option<String>,
    /// Only those with no ending.
    #[serde(default)]
    open: bool,
    /// Only those from or to this account.
    account: Option<AccountId>,
    batch: Option<BatchId>,
    /// Only those with this metadata.
    #[param(example = "order=1234")]
    meta: Option<String>,
    since: Option<DateTime>,
    /// Not part of the period.
    until: Option<DateTime>,
    /// The `next` of the page before.
    after: Option<Cursor>,
    #[serde(default)]
    limit: Limit,
}

/// List transfers, newest first
#[utoipa::path(get, path = "/v1/transfers", tag = "transfers", params(Search),
    responses((status = 200, description = "A page", body = Page<State>)))]
async fn list_transfers(Call { api, caller, query, .. }: Call<Search>) -> Result<Json<Page<State>>> {
    let Search { status, open, account, batch, meta, since, until, after, limit } = query;
    let statuses = match (status, open) {
        (None, false) => Vec::new(),
        (None, true) => OPEN.into(),
        (Some(text), false) => text.split(',').map(status_of).collect::<Result<_, _>>()?,
        (Some(_), true) => return Err(Invalid("give status or open, not both".into()).into()),
    };
    let [since, until] = [since, until].map(|given| given.map(DateTime::time));
    let filter = Filter { statuses, account, batch, since, until, metadata: Metadata::parse(meta)? };
    Ok(Json(api.service.transfers(&caller, &filter, after.as_ref(), limit.0).await?))
}

fn status_of(text: &str) -> Result<Status, Invalid> {
    let cause = "is not one of PENDING, MANUAL_REVIEW, COMPLETED, FAILED and COMPENSATED";
    text.parse().map_err(|_| Invalid::new("status", text, cause))
}
