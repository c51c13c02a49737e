//! `[fraud]` and `[rails.NAME]`. Each service is on a task queue or behind a URL.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use remit_domain::{Currency, FraudPolicy, Invalid, LedgerName, RailPolicy};
use secrecy::SecretString;
use serde::Deserialize;

use crate::{
    Endpoint,
    file::{DAY, span},
};

const CONCURRENCY_DEFAULT: usize = 64;
const CONCURRENCY_MAX: usize = 10_000;

/// The services that are behind a URL.
#[derive(Debug, Clone, Default)]
pub struct ServiceUrls {
    pub fraud: Option<ServiceUrl>,
    pub rails: BTreeMap<LedgerName, ServiceUrl>,
}

#[derive(Debug, Clone)]
pub struct ServiceUrl {
    pub endpoint: Endpoint,
    /// Calls at once, from each worker.
    pub concurrency: usize,
}

/// Serde cannot refuse unknown keys beside a flattened table, so both kinds share this one.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ServiceTable {
    task_queue: Option<String>,
    url: Option<SecretString>,
    secret: Option<SecretString>,
    secret_file: Option<PathBuf>,
    concurrency: Option<usize>,
    #[serde(default, with = "humantime_serde")]
    timeout: Option<Duration>,
    above: Option<BTreeMap<Currency, String>>,
    #[serde(default, with = "humantime_serde")]
    key_lifetime: Option<Duration>,
}

impl ServiceTable {
    pub fn fraud(&self) -> Result<(FraudPolicy, Option<ServiceUrl>), Invalid> {
        if self.key_lifetime.is_some() {
            return Err(Invalid("key_lifetime is a rail's; remove it from [fraud]".into()));
        }
        let above =
            self.above.iter().flatten().map(|(currency, text)| Ok((*currency, currency.parse_minor(text)?)));
        let policy = FraudPolicy {
            task_queue: self.task_queue.clone(),
            timeout: span("timeout", self.timeout, Duration::from_secs(60))?,
            above_minor: above.collect::<Result<_, Invalid>>()?,
        };
        Ok((policy, self.url("the fraud service".into())?))
    }

    pub fn rail(&self, name: &LedgerName) -> Result<(RailPolicy, Option<ServiceUrl>), Invalid> {
        if self.above.is_some() {
            return Err(Invalid(format!("above is the fraud service's; remove it from [rails.{name}]")));
        }
        let policy = RailPolicy {
            task_queue: self.task_queue.clone(),
            timeout: span("timeout", self.timeout, Duration::from_secs(300))?,
            key_lifetime: span("key_lifetime", self.key_lifetime, DAY)?,
        };
        Ok((policy, self.url(format!("the rail {name}"))?))
    }

    /// `None` for a service on a task queue.
    fn url(&self, owner: String) -> Result<Option<ServiceUrl>, Invalid> {
        let has_keys_of_url =
            self.secret.is_some() || self.secret_file.is_some() || self.concurrency.is_some();
        let concurrency = self.concurrency.unwrap_or(CONCURRENCY_DEFAULT);
        match (&self.task_queue, self.url.clone()) {
            (Some(_), Some(_)) | (None, None) => Err(Invalid(format!(
                "{owner} needs either a url and a secret, or a task_queue; give one of them"
            ))),
            (Some(_), None) if has_keys_of_url => {
                Err(Invalid(format!("{owner} is on a task queue, so it takes no secret and no concurrency")))
            }
            (Some(name), None) if !(1..=200).contains(&name.len()) => {
                Err(Invalid::new("task_queue", name, "is not a task queue's name; give 1 to 200 bytes"))
            }
            (Some(_), None) => Ok(None),
            (None, Some(_)) if !(1..=CONCURRENCY_MAX).contains(&concurrency) => {
                let cause = format!("is out of range; give 1 to {CONCURRENCY_MAX}");
                Err(Invalid::new("concurrency", &concurrency.to_string(), cause))
            }
            (None, Some(url)) => {
                let (secret, secret_file) = (self.secret.clone(), self.secret_file.clone());
                Ok(Some(ServiceUrl { endpoint: Endpoint { owner, url, secret, secret_file }, concurrency }))
            }
        }
    }
}
