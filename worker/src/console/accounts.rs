//! Accounts, their statements, and freezing them.

use askama::Template;
use axum::body::Body;
use chrono::Utc;
use futures::{StreamExt, stream};
use remit_domain::{AccountId, AccountStatus, Invalid, Time};
use remit_service::{AccountView, Cursor, Error, Format, Period, Permission, StatementEntry};

use super::{
    PAGE_ROWS, Posted, Reply, Trouble, Visit,
    fields::address,
    reply::{self, go_on, html},
    show::{self, Amount, Badge, Link, Pages, Tone},
};

const DOWNLOAD_PAGE_ROWS: u32 = 5000;

#[derive(Template)]
#[template(path = "accounts.html")]
struct List<'a> {
    visit: &'a Visit,
    accounts: Vec<AccountRow>,
    pages: Pages,
}

#[derive(Template)]
#[template(path = "account.html")]
struct Page<'a> {
    visit: &'a Visit,
    row: AccountRow,
    overdraft: Option<Amount>,
    /// The status that the caller can give it.
    may_become: Option<AccountStatus>,
    decisions: Vec<(Time, String)>,
    statement: Result<Statement, String>,
    open_transfers: String,
    download: String,
}

pub struct AccountRow {
    pub name: Link,
    pub badge: Badge,
    pub balance: Amount,
    pub in_flight: Amount,
}

struct Statement {
    /// Of the whole period.
    opening: Amount,
    closing: Amount,
    lines: Vec<Line>,
    pages: Pages,
    warnings: Vec<String>,
}

struct Line {
    at: Time,
    kind: String,
    reference: Link,
    other_party: String,
    memo: Option<String>,
    amount: Amount,
    balance: Amount,
}

impl AccountRow {
    pub fn new(view: &AccountView) -> Self {
        let (tone, text) = match view.status {
            AccountStatus::Open => (Tone::Good, "Open"),
            AccountStatus::Frozen => (Tone::Warn, "Frozen"),
            AccountStatus::Closed => (Tone::Plain, "Closed"),
        };
        Self {
            name: Link::to("account", &view.account),
            badge: Badge { tone, text },
            balance: Amount::new(view.currency, view.balance_minor),
            in_flight: Amount::new(view.currency, view.in_flight_minor),
        }
    }
}

pub async fn list(visit: Visit) -> Reply {
    let page = visit.service().accounts(&visit.caller, visit.query.cursor().as_ref(), PAGE_ROWS).await?;
    let (accounts, pages) = (page.data.iter().map(AccountRow::new).collect(), Pages::new(&visit, page.next));
    Ok(html(&List { visit: &visit, accounts, pages }))
}

pub async fn show(visit: Visit) -> Reply {
    let id: AccountId = visit.query.get("id").parse()?;
    let (account, statement) =
        tokio::join!(visit.service().account(&visit.caller, &id), statement(&visit, &id));
    let (account, may_operate) = (account?, visit.caller.may(Permission::Operate));
    let view = &account.view;
    let decisions = account.decisions.iter().rev().map(|it| {
        let what = match (it.overdraft_minor, it.status) {
            (Some(minor), _) => format!("Overdraft limit set to {}", Amount::new(view.currency, minor)),
            (None, AccountStatus::Open) => "Unfrozen".into(),
            (None, status) => show::words(status),
        };
        let colon = if it.why.is_empty() { "" } else { ": " };
        (it.at, format!("{what} by {}{colon}{}", show::person(&it.by, it.verified), it.why))
    });
    Ok(html(&Page {
        visit: &visit,
        row: AccountRow::new(view),
        overdraft: (view.overdraft_minor > 0).then(|| Amount::new(view.currency, view.overdraft_minor)),
        may_become: match view.status {
            AccountStatus::Open if may_operate => Some(AccountStatus::Frozen),
            AccountStatus::Frozen if may_operate => Some(AccountStatus::Open),
            _ => None,
        },
        decisions: decisions.collect(),
        statement: match statement {
            Ok(statement) => Ok(statement),
            Err(trouble) => Err(trouble.into_fault()?),
        },
        open_transfers: address("transfers", [("account", &*view.account), ("status", "open")]),
        download: visit.query.address_with("statement", "after", ""),
    }))
}

pub async fn set_status(Posted(visit, form): Posted) -> Reply {
    let (id, status): (AccountId, _) = (form.get("id").parse()?, form.choice("status")?);
    if status == AccountStatus::Closed {
        return Err(Invalid("an account cannot be closed here".into()).into());
    }
    visit.service().set_account_status(&visit.caller, &id, status, &form.reason()?).await?;
    go_on(&address("account", [("id", &*id)]), Tone::Good, format!("The account is {status}."))
}

/// Oldest first. If a ledger fails partway the connection is cut, so the browser keeps no file.
pub async fn download(visit: Visit) -> Reply {
    let id: AccountId = visit.query.get("id").parse()?;
    let (period, turn) = (Period { newest_first: false, ..visit.query.period()? }, visit.long_turn()?);
    visit.service().statement(&visit.caller, &id, period, None, 1).await?;
    let name = format!("statement-{id}");
    let start = (visit, id, turn, Some(None::<Cursor>));
    let pages = stream::try_unfold(start, move |(visit, id, turn, place)| async move {
        let Some(after) = place else { return Ok::<_, Error>(None) };
        let read = visit.service().statement(&visit.caller, &id, period, after.as_ref(), DOWNLOAD_PAGE_ROWS);
        let page = read.await?.page;
        Ok(Some((Format::Csv.rows(&page.data)?, (visit, id, turn, page.next.map(Some)))))
    });
    // Without a byte-order mark Excel reads it in a local code page.
    let head = [Ok("\u{feff}".into()), Format::Csv.header::<StatementEntry>().map_err(Error::from)];
    reply::csv(&name, Body::from_stream(stream::iter(head).chain(pages)))
}

async fn statement(visit: &Visit, id: &AccountId) -> Result<Statement, Trouble> {
    let (service, period, after) = (visit.service(), visit.query.period()?, visit.query.cursor());
    let now = Utc::now();
    let (read, opening, closing) = tokio::try_join!(
        service.statement(&visit.caller, id, period, after.as_ref(), PAGE_ROWS),
        service.balance_at(&visit.caller, id, period.since.unwrap_or_default().min(now)),
        service.balance_at(&visit.caller, id, period.until.unwrap_or(now).min(now)),
    )?;
    let amount = |minor: i64| Amount::new(read.currency, minor);
    let line = |StatementEntry { entry, other_party, memo }| {
        // A transfer's row is in its payer's ledger.
        let ledger = match (&*entry.kind, &entry.counterparty) {
            (_, None) => None,
            ("credit" | "take_back", Some(ledger)) => Some(ledger.to_string()),
            _ => Some(id.ledger().to_string()),
        };
        let transfer = entry.reverses.as_ref().unwrap_or(&entry.reference);
        let to = ledger.map(|ledger| address("transfer", [("id", &*format!("{ledger}:{transfer}"))]));
        Line {
            at: entry.posted_at,
            kind: if entry.reverses.is_some() { "Reversal".into() } else { show::words(&entry.kind) },
            reference: Link { text: transfer.clone(), to },
            other_party,
            memo,
            amount: amount(entry.amount_minor),
            balance: amount(entry.balance_minor),
        }
    };
    Ok(Statement {
        opening: amount(opening.balance_minor),
        closing: amount(closing.balance_minor),
        lines: read.page.data.into_iter().map(line).collect(),
        pages: Pages::new(visit, read.page.next),
        warnings: read.warnings,
    })
}
