//! The arguments that several commands share.

use std::time::Duration;

use chrono::{NaiveDate, NaiveTime, Utc};
use remit_domain::{AccountId, Currency, LedgerName, Note, Time, WAIT_SECONDS_MAX};
use remit_files::{ColumnName, DecimalMark, HiddenRows, LastRow};
use remit_service::{Caller, Period};
use remit_settings::Settings;

/// Who decides, and why. Both are stored with the decision.
#[derive(clap::Args)]
pub struct Signature {
    /// Who decides [default: your login name]
    #[arg(long, env = "REMIT_OPERATOR", value_name = "NAME")]
    by: Option<String>,
    /// Why
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

impl Signature {
    pub fn caller(&self) -> Caller {
        self.by.clone().map_or_else(operator, Caller::claimed)
    }

    pub fn why(&self) -> Note {
        self.reason.clone().unwrap_or_default().into()
    }
}

/// What the sender says about a transfer or a funding.
#[derive(clap::Args)]
pub struct Labels {
    /// A note that is stored with it
    #[arg(long, value_name = "TEXT")]
    pub memo: Option<remit_domain::Memo>,
    /// A key and value of your own, such as order=1234; up to 20
    #[arg(long, value_name = "KEY=VALUE")]
    pub meta: Vec<String>,
}

#[derive(Clone, Copy, clap::Args)]
pub struct During {
    /// The start of the period, such as 2027-01-01 or 7d
    #[arg(long, value_parser = time, value_name = "TIME")]
    since: Option<Time>,
    /// The end of the period, which is not part of it
    #[arg(long, value_parser = time, value_name = "TIME")]
    until: Option<Time>,
}

impl From<During> for Period {
    fn from(During { since, until }: During) -> Self {
        Self { since, until, newest_first: false }
    }
}

pub fn operator() -> Caller {
    let name = std::env::var("REMIT_OPERATOR").or_else(|_| whoami::username());
    Caller::claimed(name.unwrap_or_else(|_| "unknown".into()))
}

/// What a file leaves out or leaves open.
#[derive(clap::Args)]
#[command(next_help_heading = "Reading the file")]
pub struct FileFormat {
    /// The currency of rows that name none
    #[arg(long, value_name = "CODE")]
    currency: Option<Currency>,
    /// The ledger or rail of accounts that have no prefix
    #[arg(long, value_name = "NAME")]
    ledger: Option<LedgerName>,
    /// A field's column by header or position, such as amount="Số tiền" or amount=#3. With neither it is not read
    #[arg(long = "column", value_name = "FIELD=HEADER")]
    columns: Vec<ColumnName>,
    /// How many lines come before the first row, where the header is not found by itself
    #[arg(long, value_name = "COUNT")]
    header_lines: Option<u64>,
    /// How amounts are written: point (1,234.50) or comma (1.234,50)
    #[arg(long, value_name = "MARK")]
    decimal_mark: Option<DecimalMark>,
    /// The encoding of a text file that is not Unicode, such as windows-1252
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// The sheet to read, in a workbook with several
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// Accept accounts stored as numbers, which cannot keep leading zeros
    #[arg(long)]
    numeric_accounts: bool,
    /// Take a workbook's amounts as their cells show them, not as their formulas give them
    #[arg(long)]
    round_as_shown: bool,
    /// What to do with a workbook's hidden rows: include or skip
    #[arg(long, value_name = "CHOICE")]
    hidden_rows: Option<HiddenRows>,
    /// What the last row is: total (checked, and not paid or opened) or real
    #[arg(long, value_name = "KIND")]
    last_row: Option<LastRow>,
}

impl FileFormat {
    pub fn options(self, from: Option<AccountId>, settings: &Settings) -> remit_files::Options {
        // With one ledger and no rail, an account with no prefix can be in only one place.
        let is_alone = settings.ledgers.len() == 1 && settings.policy.rails.is_empty();
        remit_files::Options {
            columns: self.columns,
            header_lines: self.header_lines,
            from,
            currency: self.currency,
            ledger: self.ledger.or_else(|| settings.ledgers.keys().next().filter(|_| is_alone).cloned()),
            decimal_mark: self.decimal_mark,
            encoding: self.encoding,
            sheet: self.sheet,
            numeric_accounts: self.numeric_accounts,
            round_as_shown: self.round_as_shown,
            hidden_rows: self.hidden_rows,
            last_row: self.last_row,
            payout_sign: None,
        }
    }
}

pub fn wait(text: &str) -> Result<Duration, String> {
    let wait =
        humantime::parse_duration(text).map_err(|error| format!("{error}; write it like 30s, 15m or 2h"))?;
    if wait.as_secs() > WAIT_SECONDS_MAX.into() { Err("the most is 366 days".into()) } else { Ok(wait) }
}

pub fn seconds(text: &str) -> Result<u32, String> {
    match wait(text)? {
        wait if wait.subsec_nanos() > 0 => Err("give whole seconds".into()),
        wait => Ok(wait.as_secs().try_into().expect("a wait is bounded")),
    }
}

/// A date (midnight UTC), an RFC 3339 time, or a span before now.
pub fn time(text: &str) -> Result<Time, String> {
    let midnight = |date: NaiveDate| date.and_time(NaiveTime::MIN).and_utc();
    let ago = || {
        Utc::now().checked_sub_signed(chrono::Duration::from_std(humantime::parse_duration(text).ok()?).ok()?)
    };
    let time = text.parse().ok().or_else(|| text.parse().ok().map(midnight)).or_else(ago);
    time.map(|time: Time| time.max(Time::UNIX_EPOCH))
        .ok_or_else(|| "write it like 2027-01-31, 2027-01-31T09:00:00Z, or 24h for that long ago".into())
}
