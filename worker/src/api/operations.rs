//! Importing accounts, recovering, and undelivered events.

use axum::{Json, extract::Request, http::StatusCode};
use remit_domain::Invalid;
use remit_service::{ImportSummary, Page, Permission, Recovered, Undelivered};
use serde::{
    Deserialize,
    de::value::{Error as QueryError, MapDeserializer},
};
use tokio::{runtime::Handle, task::spawn_blocking};
use utoipa_axum::routes;

use super::{
    Call, Problem, Result, Routes,
    body::{File, Object, upload},
    call::{DryRun, Paging},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(import_accounts))
        .routes(routes!(recover))
        .routes(routes!(list_events))
        .routes(routes!(resend_events))
        .routes(routes!(stop_events))
}

/// For a route whose body means nothing, so that an option put there is not ignored.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Nothing {}

/// Open and fund accounts from a file
///
/// The query takes the options of `remit account import` under their own names, such as `decimal-mark=comma`.
#[utoipa::path(post, path = "/v1/imports", tag = "accounts",
    request_body(content = inline(File), content_type = "application/octet-stream", description = "The file's bytes, in any format that Remit reads"),
    params(DryRun, ("currency" = Option<String>, Query, nullable = false), ("ledger" = Option<String>, Query, nullable = false)),
    responses((status = 200, description = "What was imported", body = ImportSummary)))]
async fn import_accounts(call: Call<Vec<(String, String)>>, request: Request) -> Result<Json<ImportSummary>> {
    let Call { api, caller, query, .. } = call;
    caller.require(Permission::Fund)?;
    let (dry_run, options): (Vec<_>, Vec<_>) = query.into_iter().partition(|(name, _)| name == "dry_run");
    let dry_run = match &dry_run.iter().map(|(_, value)| value.as_str()).collect::<Vec<_>>()[..] {
        [] | ["false"] => false,
        ["true"] => true,
        _ => return Err(Invalid("give dry_run once, as true or false".into()).into()),
    };
    let options = remit_files::Options::deserialize(MapDeserializer::new(options.into_iter()))
        .map_err(|error: QueryError| Invalid(error.to_string()))?;
    let (_turn, file, service) = (api.long_turn()?, upload(request).await?, api.clone());
    // Reading a file takes a thread for seconds.
    let importing = spawn_blocking(move || {
        Handle::current().block_on(service.service.import(
            &caller,
            remit_files::Input { path: file.path(), name: Some("upload") },
            &options,
            dry_run,
        ))
    });
    Ok(Json(importing.await.map_err(|_| Problem::panicked())??))
}

/// Run every open transfer again now
#[utoipa::path(post, path = "/v1/recover", tag = "operations", params(DryRun), responses(
    (status = 200, description = "Each has ended, or waits at a gate or a bank", body = Recovered),
    (status = 202, description = "Some could not go on", body = Recovered)))]
async fn recover(call: Call<DryRun>, _: Object<Nothing>) -> Result<(StatusCode, Json<Recovered>)> {
    call.caller.require(Permission::Operate)?;
    let _turn = call.api.long_turn()?;
    let mut summary = call.api.service.recover(&call.caller, call.query.dry_run, &|_| {}).await?;
    match summary.outage.take() {
        Some(outage) => Err(outage.into()),
        None if summary.unfinished == 0 || summary.dry_run => Ok((StatusCode::OK, Json(summary))),
        None => Ok((StatusCode::ACCEPTED, Json(summary))),
    }
}

/// List the events that have not been delivered
#[utoipa::path(get, path = "/v1/events", tag = "operations", params(Paging),
    responses((status = 200, description = "A page", body = Page<Undelivered>)))]
async fn list_events(Call { api, caller, query, .. }: Call<Paging>) -> Result<Json<Page<Undelivered>>> {
    Ok(Json(api.service.events(&caller, query.after.as_ref(), query.limit.0).await?))
}

/// Have a page of undelivered events sent now
#[utoipa::path(post, path = "/v1/events/resend", tag = "operations", params(Paging),
    responses((status = 200, description = "The events that are due now", body = Page<Undelivered>)))]
async fn resend_events(
    Call { api, caller, query, .. }: Call<Paging>,
    _: Object<Nothing>,
) -> Result<Json<Page<Undelivered>>> {
    Ok(Json(api.service.resend_events(&caller, query.after.as_ref(), query.limit.0).await?))
}

/// Write no more events, until a worker with a webhook starts
#[utoipa::path(post, path = "/v1/events/stop", tag = "operations", responses((status = 200, description = "Stopped")))]
async fn stop_events(call: Call, _: Object<Nothing>) -> Result<()> {
    Ok(call.api.service.stop_events(&call.caller).await?)
}
