//! Past balances, the trial balance, the journal, and reconciling.

use std::time::Duration;

use axum::{
    Json,
    body::Body,
    extract::Request,
    http::header::CONTENT_TYPE,
    response::{IntoResponse, Response},
};
use futures::stream;
use remit_domain::{Invalid, LedgerName};
use remit_files::{Input, Options};
use remit_service::{
    Balance, Compared, Cursor, Entry, Format, Journal, Page, Permission, Reconciled, Reconciliation,
    TrialBalance,
};
use serde::Deserialize;
use tokio::{runtime::Handle, sync::mpsc, task::spawn_blocking};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    Call, Problem, Result, Routes,
    body::{File, Object, upload},
    call::{DateTime, Limit, Name, period},
};

/// A caller that stops reading an export must not keep its turn, and its snapshots of the ledgers.
const READER_WAIT: Duration = Duration::from_secs(60);

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_balance))
        .routes(routes!(list_balances))
        .routes(routes!(get_trial_balance))
        .routes(routes!(export_journal))
        .routes(routes!(reconcile, get_last_reconciliation))
        .routes(routes!(compare_with_bank))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct At {
    /// Count what happened before this time. The default is now.
    at: Option<DateTime>,
}

/// Read an account's balance at a past time
#[utoipa::path(get, path = "/v1/accounts/{account}/balance", tag = "books", params(At),
    responses((status = 200, description = "The balance", body = Balance)))]
async fn get_balance(
    Call { api, caller, query, .. }: Call<At>,
    Name(account): Name,
) -> Result<Json<Balance>> {
    let at = query.at.map_or_else(chrono::Utc::now, DateTime::time);
    Ok(Json(api.service.balance_at(&caller, &account.parse()?, at).await?))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Balances {
    /// Count what happened before this time. The default is now.
    at: Option<DateTime>,
    /// The `next` of the page before.
    after: Option<Cursor>,
    #[serde(default)]
    limit: Limit,
}

/// List every account's balance at a past time
#[utoipa::path(get, path = "/v1/balances", tag = "books", params(Balances),
    responses((status = 200, description = "A page", body = Page<Balance>)))]
async fn list_balances(Call { api, caller, query, .. }: Call<Balances>) -> Result<Json<Page<Balance>>> {
    let at = query.at.map_or_else(chrono::Utc::now, DateTime::time);
    Ok(Json(api.service.balances_at(&caller, at, query.after.as_ref(), query.limit.0).await?))
}

/// Sum all the money of all the ledgers
#[utoipa::path(get, path = "/v1/trial-balance", tag = "books", params(At),
    responses((status = 200, description = "The lines. Read `is_balanced`", body = TrialBalance)))]
async fn get_trial_balance(Call { api, caller, query, .. }: Call<At>) -> Result<Json<TrialBalance>> {
    caller.require(Permission::Read)?;
    let _turn = api.long_turn()?;
    Ok(Json(api.service.trial_balance(&caller, query.at.map(DateTime::time)).await?))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Export {
    since: Option<DateTime>,
    /// Not part of the period.
    until: Option<DateTime>,
    #[serde(default)]
    #[param(inline)]
    format: Format,
}

/// Export the entries of all the ledgers
///
/// The answer is streamed. If a ledger fails partway, the connection is cut before the body's end.
#[utoipa::path(get, path = "/v1/journal", tag = "books", params(Export), responses((status = 200,
    description = "An entry on each line", content((String = "application/jsonl"), (String = "text/csv")))))]
async fn export_journal(Call { api, caller, query, .. }: Call<Export>) -> Result<Response> {
    caller.require(Permission::Read)?;
    let (Export { since, until, format }, turn) = (query, api.long_turn()?);
    let journal = api.service.journal(&caller, period(since, until)).await?;
    let (pages, received) = mpsc::channel(1);
    tokio::spawn(async move {
        if let Err(error) = export(journal, format, &pages).await {
            tracing::warn!("an export of the journal was cut short: {error}");
        }
        drop(turn);
    });
    // Only `None` ends the body. Without it the connection is cut, so that a part cannot pass for all.
    let body = stream::try_unfold(received, async |mut received| {
        let page: Option<Vec<u8>> = received.recv().await.ok_or("the export was cut short")?;
        Ok::<_, &str>(page.map(|page| (page, received)))
    });
    Ok(([(CONTENT_TYPE, format.media_type())], Body::from_stream(body)).into_response())
}

async fn export(
    mut journal: Journal,
    format: Format,
    pages: &mpsc::Sender<Option<Vec<u8>>>,
) -> anyhow::Result<()> {
    pages.send(Some(format.header::<Entry>()?)).await?;
    while let Some(entries) = journal.next_page().await? {
        pages.send_timeout(Some(format.rows(&entries)?), READER_WAIT).await?;
    }
    Ok(pages.send_timeout(None, READER_WAIT).await?)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"since": "2027-01-01T00:00:00Z"})))]
struct Reconciling {
    /// Check every balance, but only the transfers from this time on.
    since: Option<DateTime>,
}

/// Prove the books of all ledgers
///
/// If there are breaks, the answer is 422 and lists the first thousand.
#[utoipa::path(post, path = "/v1/reconcile", tag = "books", request_body = Reconciling,
    responses((status = 200, description = "No break was found", body = Reconciled)))]
async fn reconcile(call: Call, Object(body): Object<Reconciling>) -> Result<Json<Reconciled>> {
    call.caller.require(Permission::Operate)?;
    let _turn = call.api.long_turn()?;
    match call.api.service.reconcile(&call.caller, body.since.map(DateTime::time), &|_| {}).await? {
        clean if clean.run.breaks == 0 => Ok(Json(clean)),
        broken => Err(Problem::breaks(broken.run.breaks, broken.run.first_breaks)),
    }
}

/// Read what the last reconciliation found
#[utoipa::path(get, path = "/v1/reconcile", tag = "books",
    responses((status = 200, description = "The last run, with its first breaks", body = Reconciliation)))]
async fn get_last_reconciliation(call: Call) -> Result<Json<Reconciliation>> {
    let last = call.api.service.last_reconciliation(&call.caller).await?;
    last.map(Json).ok_or_else(|| Problem::new(404, "not_found", "no reconciliation has ended yet"))
}

#[derive(Deserialize)]
struct BankStatement {
    rail: Option<LedgerName>,
    since: Option<DateTime>,
    until: Option<DateTime>,
    #[serde(flatten)]
    options: Options,
}

/// Compare a rail's payouts with its bank's statement
///
/// The query also takes the options for reading a file under their own names, such as `decimal-mark=comma`.
/// If there are breaks, the answer is 422 and lists the first thousand.
#[utoipa::path(post, path = "/v1/reconcile/statement", tag = "books",
    request_body(content = inline(File), content_type = "application/octet-stream", description = "The file's bytes, in any format that Remit reads"),
    params(("rail" = String, Query, example = "napas"),
        ("since" = Option<String>, Query, format = DateTime, nullable = false, description = "The start of the statement's period"),
        ("until" = Option<String>, Query, format = DateTime, nullable = false, description = "Its end, which is not part of it"),
        ("payout-sign" = Option<String>, Query, nullable = false, description = "`positive` or `negative`")),
    responses((status = 200, description = "They agree", body = Compared)))]
async fn compare_with_bank(call: Call<BankStatement>, request: Request) -> Result<Json<Compared>> {
    let Call { api, caller, query: BankStatement { rail, since, until, options }, .. } = call;
    caller.require(Permission::Operate)?;
    let rail = rail.ok_or_else(|| Invalid("the query names no rail; give rail=NAME".into()))?;
    let (_turn, file) = (api.long_turn()?, upload(request).await?);
    let comparing = spawn_blocking(move || {
        let statement = (Input { path: file.path(), name: Some("upload") }, &options);
        let period = period(since, until);
        Handle::current().block_on(api.service.compare_with_bank(&caller, &rail, statement, period, &|_| {}))
    });
    match comparing.await.map_err(|_| Problem::panicked())?? {
        agreed if agreed.breaks == 0 => Ok(Json(agreed)),
        broken => Err(Problem::breaks(broken.breaks, broken.first_breaks)),
    }
}
