//! `remit.toml`. An unknown key is refused, because a misspelt limit would otherwise be no limit.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    num::NonZeroUsize,
    path::Path,
    time::Duration,
};

use remit_domain::{Currency, Invalid, LedgerName, Limits, Note, Policy, ReviewPolicy};
use secrecy::SecretString;
use serde::{Deserialize, de::DeserializeOwned};

use crate::{
    endpoint::WebhookTable,
    outside::{ServiceTable, ServiceUrls},
};

pub(crate) const DAY: Duration = Duration::from_secs(24 * 3600);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct File {
    pub task_queue: Option<String>,
    pub ui_url: Option<String>,
    pub connections_max: Option<NonZeroUsize>,
    pub ledgers: BTreeMap<LedgerName, SecretString>,
    pub webhook: WebhookTable,
    pub api: crate::Api,
    pub keys: BTreeMap<String, crate::api::KeyTable>,
    limits: BTreeMap<Currency, LimitsTable>,
    review: ReviewTable,
    fraud: Option<ServiceTable>,
    rails: BTreeMap<LedgerName, ServiceTable>,
}

/// Amounts are strings, since TOML's own decimals are floats.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LimitsTable {
    refuse_above: Option<String>,
    review_above: Option<String>,
    daily_total: Option<String>,
    batch_review_above: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ReviewTable {
    owner: Option<Note>,
    #[serde(with = "humantime_serde")]
    within: Option<Duration>,
}

impl File {
    pub fn read(named: Option<&Path>) -> Result<Self, Invalid> {
        let (path, text) = read_text(named)?;
        parse(path, &text)
    }

    pub fn policy(&self, ledgers: BTreeSet<LedgerName>) -> Result<(Policy, ServiceUrls), Invalid> {
        let mut urls = ServiceUrls::default();
        let mut policy = Policy { ledgers, ..Policy::default() };
        for (currency, table) in &self.limits {
            let minor =
                |text: &Option<String>| text.as_deref().map(|text| currency.parse_minor(text)).transpose();
            let limits = Limits {
                refuse_above_minor: minor(&table.refuse_above)?,
                review_above_minor: minor(&table.review_above)?,
                daily_total_minor: minor(&table.daily_total)?,
                batch_review_above_minor: minor(&table.batch_review_above)?,
            };
            policy.limits.insert(*currency, limits);
        }
        for (name, table) in &self.rails {
            if policy.ledgers.contains(name) {
                return Err(Invalid::new("rail", name, "has the name of a ledger; rename the rail"));
            }
            let (rail, url) = table.rail(name)?;
            policy.rails.insert(name.clone(), rail);
            urls.rails.extend(url.map(|url| (name.clone(), url)));
        }
        if let Some(table) = &self.fraud {
            let (fraud, url) = table.fraud()?;
            (policy.fraud, urls.fraud) = (Some(fraud), url);
        }
        policy.review = ReviewPolicy {
            owner: self.review.owner.clone().unwrap_or(policy.review.owner),
            within: span("within", self.review.within, policy.review.within)?,
        };
        Ok((policy, urls))
    }
}

pub(crate) fn read_text(named: Option<&Path>) -> Result<(&Path, String), Invalid> {
    let path = named.unwrap_or(Path::new("remit.toml"));
    let text = match fs::read_to_string(path) {
        Err(error) if named.is_none() && error.kind() == io::ErrorKind::NotFound => String::new(),
        text => text.map_err(|error| Invalid(format!("cannot read the settings in {path:?}: {error}")))?,
    };
    Ok((path, text))
}

pub(crate) fn parse<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T, Invalid> {
    toml::from_str(text).map_err(|error| {
        // The error's own text quotes the line, and its message may quote a value: either can
        // be a password.
        let start = error.span().map_or(0, |span| span.start);
        let line = text[..start].matches('\n').count() + 1;
        let parts: Vec<&str> = error.message().split('"').collect();
        let cause = if let [first, _, .., last] = parts[..] {
            format!("{first}\"…\"{last}")
        } else {
            parts.join("\"")
        };
        Invalid(format!("{path:?}, line {line}: {cause}; see docs/settings.md"))
    })
}

pub(crate) fn span(key: &str, given: Option<Duration>, default: Duration) -> Result<Duration, Invalid> {
    let span = given.unwrap_or(default);
    if (Duration::from_secs(1)..=366 * DAY).contains(&span) {
        return Ok(span);
    }
    Err(Invalid::new(key, &format!("{span:?}"), "is out of range; give 1s to 366 days"))
}
