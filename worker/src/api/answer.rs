//! Answering about a transfer. Only 200 means that what was asked has been done.

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use remit_domain::{Reason, State, Status};
use remit_service::{CONTRADICTED, Caller, Decided, DecisionForecast, Effect, Prospect, TransferForecast};
use serde::Serialize;
use utoipa::ToSchema;

use super::{Problem, Result};

/// A forecast is the answer only to a dry run.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub enum Sent {
    State(Box<State>),
    Forecast(Box<TransferForecast>),
}

/// A forecast is the answer only to a dry run.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub enum Ruled {
    State(Box<State>),
    Forecast(Box<DecisionForecast>),
}

pub fn sent(caller: &Caller, state: State) -> Result<Response> {
    let status = check(caller, &state, state.status.into())?;
    Ok((status, Json(Sent::State(state.into()))).into_response())
}

pub fn decided(caller: &Caller, Decided { state, effect }: Decided) -> Result<Response> {
    Ok((check(caller, &state, effect)?, Json(Ruled::State(state.into()))).into_response())
}

pub fn transfer_forecast(forecast: TransferForecast) -> Result<Response> {
    let detail = match forecast.status {
        Status::Failed => format!("Dry run: it would be refused. {}", forecast.debited.explain()),
        _ => "Dry run: it would not be paid.".into(),
    };
    match forecast.failure_reason {
        Some(reason) => Err(Problem::new(422, reason.into(), detail)),
        None => Ok(Json(Sent::Forecast(forecast.into())).into_response()),
    }
}

pub fn decision_forecast(caller: &Caller, forecast: DecisionForecast) -> Result<Response> {
    let may_see = caller.may_see(&forecast.state);
    let why = |reason: &Reason, payee: &str| if may_see { reason.explain(payee) } else { reason.to_string() };
    let (code, outcome) = match &forecast.prospect {
        Prospect::TakesEffect => return Ok(Json(Ruled::Forecast(forecast.into())).into_response()),
        Prospect::Refused(refusal) => (refusal.into(), format!("do nothing: {refusal}")),
        Prospect::Rejected(reason, payee) => (reason.into(), format!("do nothing: {}", why(reason, payee))),
        Prospect::Refunded(reason, payee) => (reason.into(), format!("be refunded: {}", why(reason, payee))),
        Prospect::Contradicts => {
            (CONTRADICTED, "contradict what was booked, and be stored as a break".into())
        }
    };
    Err(Problem::new(422, code, format!("Dry run: it would {outcome}.")))
}

fn check(caller: &Caller, state: &State, effect: Effect) -> Result<StatusCode> {
    let status = effect.exit_and_status().1;
    let code = match effect {
        Effect::TooLate => "too_late",
        Effect::Contradicts => CONTRADICTED,
        Effect::NotPaid => state.failure_reason.map_or("not_paid", Into::into),
        Effect::NotReversed(reason) => reason.into(),
        Effect::Done | Effect::StoppedAlready | Effect::Pending => {
            return Ok(StatusCode::from_u16(status).expect("an effect has a real status"));
        }
    };
    if !caller.may_see(state) {
        return Err(Problem::new(
            status,
            code,
            "The code says why. To be told more takes the permission \"read\".",
        ));
    }
    Err(Problem::new(status, code, state.explain()).about(state))
}
