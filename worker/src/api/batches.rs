//! `/v1/batches`

use std::{
    fs::File,
    io::{self, Seek},
    time::Instant,
};

use axum::{
    Json,
    body::Body,
    extract::Request,
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use futures::TryStreamExt;
use remit_domain::{BatchId, Invalid, Note, State, Time};
use remit_service::{
    Cursor, Effect, Error, Page, Permission,
    batch::{Batch, BatchFilter, BatchOrder, Passed, Preview, Summary},
};
use serde::{
    Deserialize, Serialize,
    de::value::{Error as QueryError, MapDeserializer},
};
use tokio_util::codec::{BytesCodec, FramedRead};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    Call, Problem, Result, Routes,
    body::{Object, upload},
    call::{DryRun, Limit, Name, Paging},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(send_batch, list_batches))
        .routes(routes!(get_batch))
        .routes(routes!(get_report))
        .routes(routes!(get_retry_file))
        .routes(routes!(approve_batch))
        .routes(routes!(cancel_batch))
        .routes(routes!(pause_batch))
        .routes(routes!(resume_batch))
        .routes(routes!(list_flagged_rows))
        .routes(routes!(approve_flagged_rows))
}

/// A preview is the answer only to a dry run.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum SentBatch {
    Summary(Box<Summary>),
    Preview(Box<Preview>),
}

/// Pay every row of a file, once
///
/// The query takes the options of `remit batch` under their own names, such as `decimal-mark=comma`. Sending the
/// same rows again under the same id changes nothing, and does not resume a batch that is paused.
#[utoipa::path(post, path = "/v1/batches", tag = "batches",
    request_body(content = inline(super::body::File), content_type = "application/octet-stream", description = "The file's bytes, in any format that Remit reads"),
    params(DryRun, ("id" = BatchId, Query, example = "jan"), ("allow_repeat" = Option<bool>, Query, nullable = false), ("from" = Option<String>, Query, nullable = false), ("currency" = Option<String>, Query, nullable = false), ("ledger" = Option<String>, Query, nullable = false)),
    responses((status = 200, description = "Every row is paid", body = SentBatch), (status = 202, description = "It is stored, and not done", body = Summary)))]
async fn send_batch(mut call: Call<Vec<(String, String)>>, request: Request) -> Result<Response> {
    call.caller.require(Permission::Send)?;
    let query = &mut call.query;
    let id: BatchId =
        take(query, "id")?.ok_or_else(|| Invalid("name the batch in the query, as ?id=jan".into()))?;
    let (dry_run, allows_repeat) =
        (take(query, "dry_run")?.unwrap_or(false), take(query, "allow_repeat")?.unwrap_or(false));
    let options = remit_files::Options::deserialize(MapDeserializer::new(query.drain(..)))
        .map_err(|error: QueryError| Invalid(error.to_string()))?;
    let (service, turn) = (&call.api.service, call.api.long_turn()?);
    let file = upload(request).await?;
    let input = remit_files::Input { path: file.path(), name: Some("upload") };
    let checked = service.check_batch(&call.caller, input, id, &options, allows_repeat).await?;
    if dry_run {
        return Ok(Json(SentBatch::Preview(checked.preview().into())).into_response());
    }
    let batch = service.send_batch(&call.caller, checked).await?;
    drop((turn, file));
    let summary = follow(&call, batch).await;
    Ok((status(&summary, summary.effect())?, Json(SentBatch::Summary(summary.into()))).into_response())
}

/// Takes out of the query what is not an option for reading the file.
fn take<T: std::str::FromStr<Err: ToString>>(
    query: &mut Vec<(String, String)>,
    name: &str,
) -> Result<Option<T>, Invalid> {
    match &query.extract_if(.., |(given, _)| given.replace('-', "_") == name).collect::<Vec<_>>()[..] {
        [] => Ok(None),
        [(_, value)] => {
            value.parse().map(Some).map_err(|error: T::Err| Invalid(format!("{name}: {}", error.to_string())))
        }
        _ => Err(Invalid(format!("give {name} once"))),
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Listing {
    #[param(inline, nullable = false)]
    status: Option<Halted>,
    /// The `next` of the page before.
    after: Option<Cursor>,
    #[serde(default)]
    limit: Limit,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Halted {
    Paused,
    AwaitsApproval,
}

/// List batches, newest first
#[utoipa::path(get, path = "/v1/batches", tag = "batches", params(Listing),
    responses((status = 200, description = "A page", body = Page<Batch>)))]
async fn list_batches(Call { api, caller, query, .. }: Call<Listing>) -> Result<Json<Page<Batch>>> {
    let filter = match query.status {
        None => BatchFilter::All,
        Some(Halted::Paused) => BatchFilter::Paused,
        Some(Halted::AwaitsApproval) => BatchFilter::AwaitsApproval,
    };
    Ok(Json(api.service.batches(&caller, filter, query.after.as_ref(), query.limit.0).await?))
}

/// Count a batch's rows by status
#[utoipa::path(get, path = "/v1/batches/{batch}", tag = "batches",
    responses((status = 200, description = "How it stands", body = Summary)))]
async fn get_batch(Call { api, caller, .. }: Call, Name(id): Name) -> Result<Json<Summary>> {
    let batch = api.service.batch(&caller, &id.parse()?).await?;
    Ok(Json(api.service.summarize_batch(batch).await))
}

/// Get the report on every row
#[utoipa::path(get, path = "/v1/batches/{batch}/report", tag = "batches",
    responses((status = 200, description = "The report", body = String, content_type = "text/csv")))]
async fn get_report(call: Call, Name(id): Name) -> Result<Response> {
    let (batch, file) = (call.api.service.batch(&call.caller, &id.parse()?).await?, scratch()?);
    let _turn = call.api.long_turn()?;
    call.api.service.report_batch(batch, &file, io::sink()).await?;
    sheet(file)
}

/// Get the rows that may be corrected and sent under a new id
#[utoipa::path(get, path = "/v1/batches/{batch}/retry", tag = "batches",
    responses((status = 200, description = "The retry file", body = String, content_type = "text/csv")))]
async fn get_retry_file(call: Call, Name(id): Name) -> Result<Response> {
    let (batch, file) = (call.api.service.batch(&call.caller, &id.parse()?).await?, scratch()?);
    let _turn = call.api.long_turn()?;
    call.api.service.report_batch(batch, io::sink(), &file).await?;
    sheet(file)
}

/// A sheet is written whole before it is sent, so that an outage cannot cut it short under a 200.
pub fn scratch() -> Result<File, Error> {
    Ok(tempfile::tempfile()?)
}

pub fn stream_file(mut file: File) -> Result<Body, Error> {
    file.rewind()?;
    let chunks = FramedRead::new(tokio::fs::File::from_std(file), BytesCodec::new());
    Ok(Body::from_stream(chunks.map_ok(|chunk| chunk.freeze())))
}

fn sheet(file: File) -> Result<Response> {
    Ok(([(CONTENT_TYPE, "text/csv; charset=utf-8")], stream_file(file)?).into_response())
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct BatchReason {
    #[serde(default)]
    reason: Note,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Resuming {
    #[serde(default)]
    reason: Note,
    /// Go on although a later batch has made the same payments.
    #[serde(default)]
    allow_repeat: bool,
}

type Answer = Result<(StatusCode, Json<Summary>)>;

/// Let a batch start that is above `batch_review_above`
///
/// It passes no row's review.
#[utoipa::path(post, path = "/v1/batches/{batch}/approve", tag = "batches", params(DryRun), request_body = BatchReason,
    responses((status = 200, description = "Every row is paid", body = Summary), (status = 202, description = "It is approved, and not done", body = Summary)))]
async fn approve_batch(call: Call<DryRun>, Name(id): Name, Object(body): Object<BatchReason>) -> Answer {
    decide(call, &id, BatchOrder::Approve, body.reason).await
}

/// Stop a batch for good, and refund the rows that can still be stopped
#[utoipa::path(post, path = "/v1/batches/{batch}/cancel", tag = "batches", params(DryRun), request_body = BatchReason,
    responses((status = 200, description = "It is stopped, and every row that was sent has ended", body = Summary), (status = 202, description = "It is stopped, and some rows have yet to end", body = Summary)))]
async fn cancel_batch(call: Call<DryRun>, Name(id): Name, Object(body): Object<BatchReason>) -> Answer {
    decide(call, &id, BatchOrder::Cancel, body.reason).await
}

/// Halt a batch's debits until it is resumed
#[utoipa::path(post, path = "/v1/batches/{batch}/pause", tag = "batches", params(DryRun), request_body = BatchReason,
    responses((status = 200, description = "No more rows are debited", body = Summary)))]
async fn pause_batch(call: Call<DryRun>, Name(id): Name, Object(body): Object<BatchReason>) -> Answer {
    decide(call, &id, BatchOrder::Pause, body.reason).await
}

/// Go on with a batch that is paused
#[utoipa::path(post, path = "/v1/batches/{batch}/resume", tag = "batches", params(DryRun), request_body = Resuming,
    responses((status = 200, description = "Every row is paid", body = Summary), (status = 202, description = "It is not done", body = Summary)))]
async fn resume_batch(call: Call<DryRun>, Name(id): Name, Object(body): Object<Resuming>) -> Answer {
    decide(call, &id, BatchOrder::Resume { allows_repeat: body.allow_repeat }, body.reason).await
}

/// A dry run answers as the order would if that is a refusal, and otherwise with how the batch stands.
async fn decide(call: Call<DryRun>, id: &str, order: BatchOrder, why: Note) -> Answer {
    let (service, id) = (&call.api.service, id.parse()?);
    if call.query.dry_run {
        let batch = service.check_batch_order(&call.caller, &id, order).await?;
        return Ok((StatusCode::OK, Json(service.summarize_batch(batch).await)));
    }
    let summary = follow(&call, service.decide_batch(&call.caller, &id, order, why).await?).await;
    Ok((status(&summary, summary.effect_of(order))?, Json(summary)))
}

/// List a batch's rows that wait for an approval
#[utoipa::path(get, path = "/v1/batches/{batch}/flagged", tag = "batches", params(Paging),
    responses((status = 200, description = "A page. Each state's `review` says why", body = Page<State>)))]
async fn list_flagged_rows(
    Call { api, caller, query, .. }: Call<Paging>,
    Name(id): Name,
) -> Result<Json<Page<State>>> {
    Ok(Json(api.service.flagged_rows(&caller, &id.parse()?, query.after.as_ref(), query.limit.0).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"ids": ["alpha:t1"]})))]
struct FlaggedIds {
    /// Up to 1,000 rows of the batch, as `t1` or `alpha:t1`.
    ids: Vec<String>,
    /// For each id, the `review.since` that was shown. A row that has been flagged anew is then not approved.
    #[serde(default)]
    #[schema(value_type = Vec<String>)]
    since: Vec<Time>,
    #[serde(default)]
    reason: Note,
}

/// Approve the flagged rows that have these ids, and no other
#[utoipa::path(post, path = "/v1/batches/{batch}/flagged/approve", tag = "batches", request_body = FlaggedIds,
    responses((status = 200, description = "Each has its approval. The batch says which are paid", body = Passed)))]
async fn approve_flagged_rows(
    call: Call,
    Name(id): Name,
    Object(body): Object<FlaggedIds>,
) -> Result<Json<Passed>> {
    let passed = call
        .api
        .service
        .approve_flagged(&call.caller, &id.parse()?, &body.ids, &body.since, body.reason)
        .await?;
    let Some(first) = passed.refused.first() else { return Ok(Json(passed)) };
    let (approved, refused) = (passed.approved, passed.refused.len());
    let detail =
        format!("{approved} rows are approved and {refused} are not, such as {}: {}", first.id, first.detail);
    Err(Problem::new(422, first.code, detail))
}

async fn follow<Q>(call: &Call<Q>, batch: Batch) -> Summary {
    let (service, began, wait) = (&call.api.service, Instant::now(), call.wait());
    service.summarize_batch(service.follow_batch(batch, wait, |_| began.elapsed() < wait).await).await
}

fn status(summary: &Summary, effect: Effect) -> Result<StatusCode> {
    let (code, detail) = match effect {
        Effect::Done => return Ok(StatusCode::OK),
        Effect::Pending => return Ok(StatusCode::ACCEPTED),
        Effect::TooLate => ("too_late", "No row was left to stop."),
        _ => ("not_paid", "Some rows were not paid. The batch's report says why."),
    };
    Err(Problem::new(422, code, detail).about_batch(summary))
}
