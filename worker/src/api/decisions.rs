//! `POST /v1/transfers/{transfer}/VERB`

use axum::response::Response;
use remit_domain::{Action, Note, Part, Split, State, Time, TransferId};
use remit_service::{Error, Order};
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{
    Call, Result, Routes,
    answer::{self, Ruled},
    body::{Object, never_null},
    call::{DryRun, Name},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(capture_transfer))
        .routes(routes!(cancel_transfer))
        .routes(routes!(approve_transfer))
        .routes(routes!(reverse_transfer))
        .routes(routes!(return_transfer))
        .routes(routes!(retry_transfer))
        .routes(routes!(resolve_transfer))
        .routes(routes!(acknowledge_transfer))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"reason": "the customer asked"})))]
pub struct Why {
    /// Stored with the decision.
    #[serde(default)]
    pub reason: Note,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"reason": "a known payee"})))]
struct Approval {
    /// The `since` of the review that the approver saw. With it, a later review is not passed.
    #[serde(default, deserialize_with = "never_null")]
    #[schema(nullable = false, value_type = Option<String>, format = DateTime)]
    since: Option<Time>,
    #[serde(default)]
    reason: Note,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"amount_minor": 8000, "splits": [{"account_id": "alpha:fees", "amount_minor": 800}]})))]
struct Capture {
    /// The total to keep. The default is all of the hold.
    #[serde(default, deserialize_with = "never_null")]
    #[schema(nullable = false)]
    amount_minor: Option<i64>,
    /// Needed for a smaller capture of a hold with splits. One that is left out gets nothing.
    splits: Option<Vec<Split>>,
    #[serde(default)]
    reason: Note,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"id": "r1", "amount_minor": 2000, "splits": [{"account_id": "alpha:fees", "amount_minor": 200}]})))]
struct Reversal {
    /// Needed with an amount, so that a retry does not reverse twice. `Idempotency-Key` may give it.
    id: Option<TransferId>,
    /// The total to give back. The default is all that is left.
    #[serde(default, deserialize_with = "never_null")]
    #[schema(nullable = false)]
    amount_minor: Option<i64>,
    /// What the splits give of that. The target gives the rest.
    splits: Option<Vec<Split>>,
    #[serde(default)]
    reason: Note,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"paid": true, "reference": "FT28"})))]
struct Resolution {
    paid: bool,
    /// The bank's reference for its answer.
    reference: Note,
    #[serde(default)]
    reason: Note,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"reference": "R03"})))]
struct BankReturn {
    /// The bank's reference for the return.
    reference: Note,
    #[serde(default)]
    reason: Note,
}

macro_rules! verb {
    ($(#[$doc:meta])* $name:ident, $path:literal, |$call:pat_param, $body:ident: $type:ident| $order:expr) => {
        $(#[$doc])*
        #[utoipa::path(post, path = $path, tag = "transfers", request_body = $type, params(DryRun), responses(
            (status = 200, description = "Done", body = Ruled),
            (status = 202, description = "Stored, and under way or at another gate", body = State),
        ))]
        async fn $name(call: Call<DryRun>, Name(name): Name, Object($body): Object<$type>) -> Result<Response> {
            let $call = &call;
            let order = $order;
            decide(call, &name, order).await
        }
    };
}

verb! {
    /// Complete a hold, in full or for less
    capture_transfer, "/v1/transfers/{transfer}/capture",
    |_, body: Capture| Order { part: part(body.amount_minor, body.splits), ..Order::new(Action::Capture, body.reason) }
}
verb! {
    /// Stop a transfer and refund it, if the target has not been paid yet
    cancel_transfer, "/v1/transfers/{transfer}/cancel", |_, body: Why| Order::new(Action::Cancel, body.reason)
}
verb! {
    /// Let a transfer that is in review go on
    ///
    /// A name can never approve what it sent.
    approve_transfer, "/v1/transfers/{transfer}/approve",
    |_, body: Approval| Order { review_since: body.since, ..Order::new(Action::Approve, body.reason) }
}
verb! {
    /// Undo all or part of a completed transfer
    ///
    /// The answer is the state of that transfer. The reversal's own is under its id.
    reverse_transfer, "/v1/transfers/{transfer}/reverse",
    |call, body: Reversal| Order::reverse(call.id(body.id)?, part(body.amount_minor, body.splits), body.reason)?
}
verb! {
    /// Book a bank's return of a completed payout
    return_transfer, "/v1/transfers/{transfer}/return",
    |_, body: BankReturn| Order::new(Action::Return { reference: body.reference }, body.reason)
}
verb! {
    /// Try a stuck step now
    retry_transfer, "/v1/transfers/{transfer}/retry", |_, body: Why| Order::new(Action::Retry, body.reason)
}
verb! {
    /// Record what a bank did with a payout whose outcome is unknown
    resolve_transfer, "/v1/transfers/{transfer}/resolve",
    |_, body: Resolution| Order::new(Action::Resolve { paid: body.paid, reference: body.reference }, body.reason)
}
verb! {
    /// Record that a break has been made good
    acknowledge_transfer, "/v1/transfers/{transfer}/acknowledge",
    |_, body: Why| Order::new(Action::Acknowledge, body.reason)
}

fn part(amount_minor: Option<i64>, splits: Option<Vec<Split>>) -> Option<Part> {
    Some(Part { amount_minor, splits }).filter(|part| *part != Part::default())
}

async fn decide(call: Call<DryRun>, name: &str, order: Order) -> Result<Response> {
    let Call { api, caller, .. } = &call;
    let shown = |error: Error| error.shown_to(caller);
    if call.query.dry_run {
        return answer::decision_forecast(
            caller,
            api.service.forecast_decision(caller, name, order).await.map_err(shown)?,
        );
    }
    answer::decided(
        caller,
        api.service.decide_directly(caller, name, order, call.wait()).await.map_err(shown)?,
    )
}
