//! Calls to fraud services and banks that are behind a URL.
//!
//! Each step takes a set of rows, calls the service for each as turns come free, and stores the
//! answers in small groups as they come. It is safe to drop and to repeat.

mod endpoint;
mod fraud;
mod payout;
mod service;
mod set;

use std::{collections::BTreeMap, sync::Arc};

use remit_domain::{Invalid, LedgerName};
use remit_ledger::Ledgers;
use remit_settings::ServiceUrls;

pub use endpoint::Endpoint;
use service::Service;

/// The services that the settings give a URL. A worker has one of these, so that their
/// `concurrency` holds for all of its callers together.
pub struct Outside {
    ledgers: Arc<Ledgers>,
    fraud: Option<Arc<Service>>,
    rails: BTreeMap<LedgerName, Service>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Ledger(#[from] remit_ledger::Error),
    #[error("this worker's settings have no url under [{0}], which the transfer was debited with")]
    NoUrl(String),
}

impl Outside {
    pub fn new(urls: &ServiceUrls, ledgers: Arc<Ledgers>) -> Result<Self, Invalid> {
        let rails = urls.rails.iter().map(|(name, rail)| Ok((name.clone(), Service::new(rail)?)));
        Ok(Self {
            ledgers,
            fraud: urls.fraud.as_ref().map(Service::new).transpose()?.map(Arc::new),
            rails: rails.collect::<Result<_, Invalid>>()?,
        })
    }
}
