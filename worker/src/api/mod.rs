//! The HTTP API. A route parses, calls the service and presents, and decides nothing.

mod accounts;
mod admission;
mod call;
mod keys;
mod openapi;
mod problem;
mod server;

use std::{sync::Arc, time::Duration};

use axum::{Router, http::header::CONTENT_TYPE, middleware, routing::get};
use remit_service::{Keys, Service};
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;
use utoipa_axum::router::OpenApiRouter;

pub use self::server::start;
use self::{call::Call, problem::Problem};
use crate::metrics::Metrics;

/// How long a caller waits for an ending that the first try did not reach.
pub const WAIT_DEFAULT: Duration = Duration::from_secs(5);

/// What every route has at hand.
pub struct Api {
    pub service: Service,
    pub keys: Keys,
    metrics: Arc<Metrics>,
    /// One permit for each request that may be in flight.
    room: Arc<Semaphore>,
    /// The changes under way, which outlive a caller who hangs up.
    changes: TaskTracker,
}

type Routes = OpenApiRouter<Arc<Api>>;

fn router(api: Arc<Api>) -> Router {
    let (routes, document) = Routes::new().split_for_parts();
    let document = openapi::finish(document);
    routes
        .route("/openapi.json", get(async move || ([(CONTENT_TYPE, "application/json")], document)))
        .route("/v1/accounts/{account}", get(accounts::get_account))
        .fallback(async |_: Call| Problem::no_route())
        .method_not_allowed_fallback(async |_: Call| Problem::wrong_method())
        .layer(middleware::from_fn_with_state(api.clone(), admission::admit))
        .with_state(api)
}
