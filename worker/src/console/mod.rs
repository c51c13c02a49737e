//! The web console. A page parses, calls the service and presents, and decides nothing.
//!
//! Its templates are in `worker/templates`, and its stylesheet and script in `worker/assets`.

mod accounts;
mod batches;
mod books;
mod chart;
mod decide;
mod fields;
mod guard;
mod lists;
mod overview;
mod reply;
mod reviews;
mod session;
mod show;
mod steps;
mod transfer;
mod upload;

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    extract::DefaultBodyLimit,
    http::header::CONTENT_TYPE,
    middleware,
    response::Redirect,
    routing::{any, get, post},
};
use remit_service::UPLOAD_BYTES_MAX;

use self::{
    fields::Fields,
    reply::{Reply, Trouble},
    session::{Posted, Visit},
};
use crate::api::Api;

const HOME: &str = "/console";
const PAGE_ROWS: u32 = 50;
/// How long a person waits for an ending. After that the page follows it.
const WAIT: Duration = Duration::from_secs(2);

pub fn routes(api: &Arc<Api>) -> Router<Arc<Api>> {
    let asset = |media_type, text: &'static str| get(async move || ([(CONTENT_TYPE, media_type)], text));
    Router::new()
        .route(HOME, get(overview::show))
        .route("/console/search", get(lists::search))
        .route("/console/transfers", get(lists::transfers))
        .route("/console/stuck", get(lists::stuck))
        .route("/console/events", get(lists::events).post(lists::resend_events))
        .route("/console/transfer", get(transfer::show))
        .route("/console/decide", get(decide::ask).post(decide::take))
        .route("/console/reviews", get(reviews::list))
        .route("/console/reviews/decide", get(reviews::ask).post(reviews::take))
        .route("/console/batches", get(batches::list))
        .route(
            "/console/batches/upload",
            post(upload::store).layer(DefaultBodyLimit::max(2 * UPLOAD_BYTES_MAX)),
        )
        .route("/console/batches/columns", get(upload::columns))
        .route("/console/batches/preview", get(upload::preview))
        .route("/console/batches/send", post(upload::send))
        .route("/console/batch", get(batches::show))
        .route("/console/batch/decide", get(batches::ask).post(batches::take))
        .route("/console/batch/report", get(batches::download))
        .route("/console/batch/retry", get(batches::download))
        .route("/console/accounts", get(accounts::list))
        .route("/console/account", get(accounts::show).post(accounts::set_status))
        .route("/console/statement", get(accounts::download))
        .route("/console/books", get(books::show).post(books::reconcile))
        .route("/console/sign-out", post(session::sign_out))
        .route("/console/{*other}", any(async || Trouble::new(404, "there is no such page")))
        .method_not_allowed_fallback(async || Trouble::new(405, "this address cannot be opened that way"))
        .layer(middleware::from_fn_with_state(api.clone(), session::require))
        .route("/console/sign-in", get(session::ask).post(session::sign_in))
        .route("/console/", get(async || Redirect::to(HOME)))
        .route("/console/assets/console.css", asset("text/css", include_str!("../../assets/console.css")))
        .route(
            "/console/assets/console.js",
            asset("text/javascript", include_str!("../../assets/console.js")),
        )
        .route("/console/assets/icon.svg", asset("image/svg+xml", include_str!("../../assets/icon.svg")))
        .layer(middleware::from_fn(guard::guard))
}
