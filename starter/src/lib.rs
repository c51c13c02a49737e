//! A client for Remit. It needs only Temporal, and no database password.
//!
//! ```no_run
//! use remit_starter::{Client, Money, Request, Status};
//!
//! # async fn pay() -> Result<(), Box<dyn std::error::Error>> {
//! let client = Client::from_environment().await?;
//! let amount = Money::parse("12.50", "USD".parse()?)?;
//! let request = Request::new("t1".parse()?, "alpha:alice".parse()?, "beta:bob".parse()?, amount);
//! let state = client.transfer(request).await?;
//! assert_eq!(state.status, Status::Completed);
//! # Ok(())
//! # }
//! ```

mod batch;
mod batch_run;
mod client;
mod coalesce;
mod run;
mod start;
mod temporal;

pub use batch::Pack;
pub use batch_run::BatchRun;
pub use client::{Client, IN_FLIGHT_MAX};
pub use remit_domain::{Money, Reason, Request, RequestError, State, Status, Step};
pub use run::Run;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// The request is malformed, or its id is another transfer's. It moved nothing.
    #[error(transparent)]
    Refused(#[from] RequestError),
    /// The request may or may not have arrived. Sending it again under the same id is safe.
    #[error(transparent)]
    Unreachable(#[from] remit_settings::Unreachable),
}

impl From<remit_domain::Invalid> for Error {
    fn from(invalid: remit_domain::Invalid) -> Self {
        Self::Refused(invalid.into())
    }
}
