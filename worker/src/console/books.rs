//! The trial balance at a time, and the last reconciliation.

use askama::Template;
use chrono::NaiveDateTime;
use remit_domain::{Invalid, Time};
use remit_service::{LineKind, Permission, Reconciliation, TrialBalance, TrialLine};

use super::{
    Posted, Reply, Trouble, Visit,
    reply::{go_on, html},
    show::{self, Amount, Tone},
};

#[derive(Template)]
#[template(path = "books.html")]
struct Page<'a> {
    visit: &'a Visit,
    last: Option<Reconciliation>,
    may_reconcile: bool,
    /// It reads every row, so it is made only when it is asked for.
    trial: Option<Result<Trial, String>>,
}

struct Trial {
    at: Time,
    is_balanced: bool,
    /// Each currency's total and lines.
    currencies: Vec<(Amount, Vec<Line>)>,
}

struct Line {
    ledger: String,
    name: String,
    balance: Amount,
}

pub async fn show(visit: Visit) -> Reply {
    let last = visit.service().last_reconciliation(&visit.caller).await?;
    let trial = match visit.query.all("at").first() {
        None => None,
        Some(at) => Some(match trial(&visit, at).await {
            Ok(trial) => Ok(trial),
            Err(trouble) => Err(trouble.into_fault()?),
        }),
    };
    Ok(html(&Page { visit: &visit, last, may_reconcile: visit.caller.may(Permission::Operate), trial }))
}

pub async fn reconcile(Posted(visit, _): Posted) -> Reply {
    let _turn = visit.long_turn()?;
    let reconciled = visit.service().reconcile(&visit.caller, None, &|_| {}).await?;
    let found = format!("The reconciliation found {}.", show::counted(reconciled.run.breaks, "break"));
    match reconciled.not_recorded {
        Some(why) => go_on("/console/books", Tone::Warn, format!("{found} It was not recorded: {why}.")),
        None => {
            go_on("/console/books", if reconciled.run.breaks == 0 { Tone::Good } else { Tone::Bad }, found)
        }
    }
}

async fn trial(visit: &Visit, at: &str) -> Result<Trial, Trouble> {
    let read = |format| NaiveDateTime::parse_from_str(at, format);
    let time = read("%Y-%m-%dT%H:%M:%S").or(read("%Y-%m-%dT%H:%M")).map(|time| time.and_utc());
    let time = time.map_err(|_| Invalid::new("time", at, "is not a time; write it like 2027-01-31T18:00"));
    let (time, _turn) = ((!at.is_empty()).then_some(time).transpose()?, visit.long_turn()?);
    let TrialBalance { at, lines, totals_minor, is_balanced } =
        visit.service().trial_balance(&visit.caller, time).await?;
    let currencies = totals_minor.into_iter().map(|(currency, total)| {
        (Amount::new(currency, total), lines.iter().filter(|it| it.currency == currency).map(line).collect())
    });
    Ok(Trial { at, is_balanced, currencies: currencies.collect() })
}

fn line(line: &TrialLine) -> Line {
    let other = line.counterparty.as_deref().unwrap_or_default();
    let name = match line.kind {
        LineKind::Accounts => "Held in accounts".into(),
        LineKind::InFlight => "In flight".into(),
        LineKind::Clearing => format!("Sent to {other}, less received"),
        LineKind::Rail => format!("Paid out by {other}, less returned"),
        LineKind::Acknowledged => "Lost credits that were acknowledged".into(),
        LineKind::Outside => "Withdrawn, less funded".into(),
    };
    Line { ledger: line.ledger.to_string(), name, balance: Amount::new(line.currency, line.balance_minor) }
}
