//! The HTTP API. A route parses, calls the service and presents, and decides nothing.

mod accounts;
mod admission;
mod answer;
mod batches;
mod body;
mod books;
mod call;
mod decisions;
mod keys;
mod openapi;
mod operations;
mod problem;
mod server;
mod transfers;

use std::{sync::Arc, time::Duration};

use axum::{Router, http::header::CONTENT_TYPE, middleware, routing::get};
use remit_service::{Keys, Service};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::task::TaskTracker;
use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;

pub use self::{
    batches::{scratch, stream_file},
    problem::Failure,
    server::start,
};
use self::{call::Call, problem::Problem};
use crate::metrics::Metrics;

/// How long a caller waits for an ending that the first try did not reach.
pub const WAIT_DEFAULT: Duration = Duration::from_secs(5);
const LONG_REQUESTS_MAX: usize = 4;

/// What every route has at hand.
pub struct Api {
    pub service: Service,
    pub keys: Keys,
    metrics: Arc<Metrics>,
    /// One permit for each request that may be in flight.
    room: Arc<Semaphore>,
    long_turns: Arc<Semaphore>,
    /// The changes under way, which outlive a caller who hangs up.
    changes: TaskTracker,
}

type Routes = OpenApiRouter<Arc<Api>>;
type Result<T, E = Problem> = std::result::Result<T, E>;

impl Api {
    /// For a request that reads a whole file or a whole ledger.
    pub fn long_turn(&self) -> Result<OwnedSemaphorePermit> {
        self.long_turns.clone().try_acquire_owned().map_err(|_| Problem::overloaded())
    }
}

fn router(api: Arc<Api>) -> Router {
    let (routes, document) = Routes::with_openapi(openapi::Document::openapi())
        .merge(accounts::routes())
        .merge(transfers::routes())
        .merge(decisions::routes())
        .merge(books::routes())
        .merge(batches::routes())
        .merge(operations::routes())
        .split_for_parts();
    let document = openapi::finish(document);
    routes
        .route("/openapi.json", get(async move || ([(CONTENT_TYPE, "application/json")], document)))
        .merge(crate::console::routes(&api))
        .fallback(async |_: Call| Problem::no_route())
        .method_not_allowed_fallback(async |_: Call| Problem::wrong_method())
        .layer(middleware::from_fn_with_state(api.clone(), admission::admit))
        .with_state(api)
}
