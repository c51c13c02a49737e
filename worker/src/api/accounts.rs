//! `/v1/accounts`

use axum::Json;
use remit_domain::{
    AccountId, AccountStatus, Currency, FundingKind, Invalid, Memo, Metadata, Note, TransferId,
};
use remit_service::{AccountDetails, AccountView, Cursor, FundingOrder, Opened, Page, Period, Statement};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    Call, Result, Routes,
    body::Object,
    call::{DateTime, Limit, Name, Paging, period},
    decisions::Why,
};

type Account = Result<Json<AccountDetails>>;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(open_account, list_accounts))
        .routes(routes!(get_account))
        .routes(routes!(get_statement))
        .routes(routes!(fund_account))
        .routes(routes!(withdraw_from_account))
        .routes(routes!(set_overdraft))
        .routes(routes!(freeze_account))
        .routes(routes!(unfreeze_account))
        .routes(routes!(close_account))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"account": "alpha:alice", "currency": "USD"})))]
struct NewAccount {
    account: AccountId,
    currency: Currency,
}

/// Open an account
///
/// Opening it again changes nothing.
#[utoipa::path(post, path = "/v1/accounts", tag = "accounts", request_body = NewAccount,
    responses((status = 200, description = "The account. A key that may not read gets only its name, currency and status", body = Opened)))]
async fn open_account(call: Call, Object(new): Object<NewAccount>) -> Result<Json<Opened>> {
    Ok(Json(call.api.service.open_account(&call.caller, &new.account, new.currency).await?))
}

/// List the accounts of every ledger
#[utoipa::path(get, path = "/v1/accounts", tag = "accounts", params(Paging),
    responses((status = 200, description = "A page", body = Page<AccountView>)))]
async fn list_accounts(Call { api, caller, query, .. }: Call<Paging>) -> Result<Json<Page<AccountView>>> {
    Ok(Json(api.service.accounts(&caller, query.after.as_ref(), query.limit.0).await?))
}

/// Read what an account can spend and what it has in flight
#[utoipa::path(get, path = "/v1/accounts/{account}", tag = "accounts",
    responses((status = 200, description = "The account", body = AccountDetails)))]
async fn get_account(call: Call, Name(account): Name) -> Account {
    Ok(Json(call.api.service.account(&call.caller, &account.parse()?).await?))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Entries {
    since: Option<DateTime>,
    /// Not part of the period.
    until: Option<DateTime>,
    #[serde(default)]
    newest_first: bool,
    /// The `next` of the page before.
    after: Option<Cursor>,
    #[serde(default)]
    limit: Limit,
}

/// List an account's entries, with their running balance
#[utoipa::path(get, path = "/v1/accounts/{account}/statement", tag = "accounts", params(Entries),
    responses((status = 200, description = "A page", body = Statement)))]
async fn get_statement(
    Call { api, caller, query, .. }: Call<Entries>,
    Name(account): Name,
) -> Result<Json<Statement>> {
    let Entries { since, until, newest_first, after, limit } = query;
    let period = Period { newest_first, ..period(since, until) };
    Ok(Json(api.service.statement(&caller, &account.parse()?, period, after.as_ref(), limit.0).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"id": "f1", "amount_minor": 10000, "memo": "top-up by card"})))]
struct NewFunding {
    /// Moves money once in the account's ledger, for ever. `Idempotency-Key` may give it.
    id: Option<TransferId>,
    #[schema(minimum = 1)]
    amount_minor: i64,
    memo: Option<Memo>,
    #[serde(default)]
    metadata: Metadata,
}

/// Add money from outside
#[utoipa::path(post, path = "/v1/accounts/{account}/fund", tag = "accounts", request_body = NewFunding,
    responses((status = 200, description = "The account as it is now", body = AccountDetails)))]
async fn fund_account(call: Call, Name(account): Name, Object(new): Object<NewFunding>) -> Account {
    fund(call, FundingKind::Funding, &account, new).await
}

/// Take money out to the outside
#[utoipa::path(post, path = "/v1/accounts/{account}/withdraw", tag = "accounts", request_body = NewFunding,
    responses((status = 200, description = "The account as it is now", body = AccountDetails)))]
async fn withdraw_from_account(call: Call, Name(account): Name, Object(new): Object<NewFunding>) -> Account {
    fund(call, FundingKind::Withdrawal, &account, new).await
}

async fn fund(call: Call, kind: FundingKind, account: &str, new: NewFunding) -> Account {
    let NewFunding { id, amount_minor, memo, metadata } = new;
    let no_id = || Invalid(format!("the {kind} has no id; give id, or the header Idempotency-Key"));
    let (id, account) = (call.id(id)?.ok_or_else(no_id)?, account.parse()?);
    let order = FundingOrder { kind, id, account, amount_minor, memo, metadata };
    Ok(Json(call.api.service.fund(&call.caller, order).await?.account))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"amount_minor": 5000, "reason": "credit line"})))]
struct Overdraft {
    #[schema(minimum = 0)]
    amount_minor: i64,
    #[serde(default)]
    reason: Note,
}

/// Set how far below zero an account may go
#[utoipa::path(post, path = "/v1/accounts/{account}/overdraft", tag = "accounts", request_body = Overdraft,
    responses((status = 200, description = "The account", body = AccountDetails)))]
async fn set_overdraft(call: Call, Name(account): Name, Object(limit): Object<Overdraft>) -> Account {
    Ok(Json(
        call.api
            .service
            .set_overdraft(&call.caller, &account.parse()?, limit.amount_minor, &limit.reason)
            .await?,
    ))
}

/// Refuse debits and credits. Refunds still land
#[utoipa::path(post, path = "/v1/accounts/{account}/freeze", tag = "accounts", request_body = Why,
    responses((status = 200, description = "The account", body = AccountDetails)))]
async fn freeze_account(call: Call, Name(account): Name, Object(why): Object<Why>) -> Account {
    set_status(call, &account, AccountStatus::Frozen, why).await
}

/// Undo a freeze
#[utoipa::path(post, path = "/v1/accounts/{account}/unfreeze", tag = "accounts", request_body = Why,
    responses((status = 200, description = "The account", body = AccountDetails)))]
async fn unfreeze_account(call: Call, Name(account): Name, Object(why): Object<Why>) -> Account {
    set_status(call, &account, AccountStatus::Open, why).await
}

/// Close an empty account for good
#[utoipa::path(post, path = "/v1/accounts/{account}/close", tag = "accounts", request_body = Why,
    responses((status = 200, description = "The account", body = AccountDetails)))]
async fn close_account(call: Call, Name(account): Name, Object(why): Object<Why>) -> Account {
    set_status(call, &account, AccountStatus::Closed, why).await
}

async fn set_status(call: Call, account: &str, status: AccountStatus, why: Why) -> Account {
    Ok(Json(call.api.service.set_account_status(&call.caller, &account.parse()?, status, &why.reason).await?))
}
