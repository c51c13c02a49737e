//! `/v1/accounts`

use std::sync::Arc;

use axum::{
    Json,
    extract::{Path, State},
};
use remit_service::AccountDetails;

use super::{Api, Call, Problem};

pub async fn get_account(
    Call(caller, _): Call,
    State(api): State<Arc<Api>>,
    Path(account): Path<String>,
) -> Result<Json<AccountDetails>, Problem> {
    Ok(Json(api.service.account(&caller, &account.parse()?).await?))
}
