//! Stored batches: how each stands, approving, pausing and stopping it, and its files.

use std::io;

use askama::Template;
use remit_domain::{BatchId, Invalid, Note, Time};
use remit_service::{
    Error, Permission,
    batch::{Batch, BatchAction, BatchFilter, BatchOrder, BatchStatus},
};

use super::{
    Fields, PAGE_ROWS, Posted, Reply, Visit,
    fields::address,
    reply::{self, go_on, html},
    show::{self, Amount, Badge, Link, Pages, Tone},
};
use crate::api::{scratch, stream_file};

/// The rows of a larger batch are counted only when somebody asks.
const COUNTED_ROWS_MAX: i64 = 10_000;
const QUEUED_BY_FIRST_RELEASE: &str =
    "It was stopped, but any rows that release 0.1 left queued in Temporal may still be paid.";

#[derive(Template)]
#[template(path = "batches.html")]
struct List<'a> {
    visit: &'a Visit,
    rows: Vec<BatchRow>,
    pages: Pages,
    may_send: bool,
}

#[derive(Template)]
#[template(path = "batch.html")]
struct Page<'a> {
    visit: &'a Visit,
    row: BatchRow,
    story: &'static str,
    /// Whether it may change, and is cheap to draw again.
    is_followed: bool,
    actions: Vec<(Link, &'static str)>,
    may_pause: bool,
    /// Each part of the bar: its name, rows, tone, and start and width in thousandths.
    progress: Vec<(&'static str, String, Tone, i64, i64)>,
    /// How many rows have each status, and what was paid.
    counted: Option<(Vec<(&'static str, String)>, String)>,
    timeline: Vec<(Time, String)>,
}

#[derive(Template)]
#[template(path = "batch_decide.html")]
struct Question<'a> {
    visit: &'a Visit,
    row: BatchRow,
    label: &'static str,
    style: &'static str,
    consequence: String,
    caution: &'static str,
    repeat: Option<String>,
    pauses: String,
}

struct BatchRow {
    name: Link,
    badge: Badge,
    totals: Vec<Amount>,
    sender: String,
    batch: Batch,
}

/// Each order that asks first, by its name in an address.
const ORDERS: [(&str, BatchOrder, &str, &str); 3] = [
    ("approve", BatchOrder::Approve, "Approve", ""),
    ("resume", BatchOrder::Resume { allows_repeat: false }, "Resume", ""),
    ("stop", BatchOrder::Cancel, "Stop", "risky"),
];

impl BatchRow {
    fn new(batch: Batch) -> Self {
        let (tone, text) = match batch.status {
            BatchStatus::Incomplete => (Tone::Bad, "Incomplete"),
            BatchStatus::Mixed => (Tone::Bad, "Two files"),
            BatchStatus::Queued => (Tone::Busy, "Queued"),
            BatchStatus::AwaitsApproval => (Tone::Warn, "Awaits approval"),
            BatchStatus::Running => (Tone::Busy, "Running"),
            BatchStatus::Paused => (Tone::Warn, "Paused"),
            BatchStatus::Waiting => (Tone::Warn, "Rows waiting"),
            BatchStatus::Stopping => (Tone::Busy, "Stopping"),
            BatchStatus::Stopped => (Tone::Plain, "Stopped"),
            BatchStatus::Finished => (Tone::Good, "Finished"),
            BatchStatus::Unknown => (Tone::Bad, "Unknown"),
        };
        let totals =
            batch.totals_minor.0.iter().map(|(currency, minor)| Amount::new(*currency, *minor)).collect();
        let sender = show::person(&batch.sent_by, batch.sender_verified);
        Self { name: Link::to("batch", &batch.batch), badge: Badge { tone, text }, totals, sender, batch }
    }

    fn address(&self, page: &str) -> String {
        address(page, [("id", &*self.batch.batch)])
    }

    fn filter(&self, page: &str) -> String {
        address(page, [("batch", &*self.batch.batch)])
    }
}

pub async fn list(visit: Visit) -> Reply {
    let filter = match visit.query.get("status") {
        "paused" => BatchFilter::Paused,
        "awaits_approval" => BatchFilter::AwaitsApproval,
        _ => BatchFilter::All,
    };
    let page =
        visit.service().batches(&visit.caller, filter, visit.query.cursor().as_ref(), PAGE_ROWS / 2).await?;
    let (rows, pages) = (page.data.into_iter().map(BatchRow::new).collect(), Pages::new(&visit, page.next));
    Ok(html(&List { visit: &visit, rows, pages, may_send: visit.caller.may(Permission::Send) }))
}

pub async fn show(visit: Visit) -> Reply {
    let batch = visit.service().batch(&visit.caller, &visit.query.get("id").parse()?).await?;
    let (offers, mut counted) = (batch.offers(&visit.caller), None);
    if batch.rows <= COUNTED_ROWS_MAX || visit.query.is("count", "on") && batch.is_at_rest() {
        let _turn = (batch.rows > COUNTED_ROWS_MAX).then(|| visit.long_turn()).transpose()?;
        let summary = visit.service().summarize_batch(batch.clone()).await;
        let statuses = summary.statuses.iter().map(|(status, rows)| (status_name(status), show::count(rows)));
        counted = Some((statuses.collect(), show::totals(&summary.paid_minor)));
    }
    let actions =
        ORDERS.into_iter().filter(|(_, order, ..)| offers.contains(order)).map(|(name, _, label, style)| {
            let to = address("batch/decide", [("id", &*batch.batch), ("verb", name)]);
            (Link::new(format!("{label}…"), to), if style.is_empty() { "primary" } else { style })
        });
    let timeline = batch.decisions.iter().map(|it| {
        let colon = if it.why.is_empty() { "" } else { ": " };
        (it.at, format!("{} by {}{colon}{}", done(it.action), show::person(&it.by, it.is_verified), it.why))
    });
    Ok(html(&Page {
        visit: &visit,
        story: story(&visit, &batch),
        is_followed: !matches!(batch.status, BatchStatus::Finished | BatchStatus::Stopped)
            && !visit.query.is("count", "on"),
        actions: actions.collect(),
        may_pause: offers.contains(&BatchOrder::Pause),
        progress: progress(&batch),
        counted,
        timeline: timeline.collect(),
        row: BatchRow::new(batch.clone()),
    }))
}

pub async fn ask(visit: Visit) -> Reply {
    let (id, verb): (BatchId, _) = (visit.query.get("id").parse()?, visit.query.get("verb"));
    let batch = visit.service().batch(&visit.caller, &id).await?;
    let offered = ORDERS
        .into_iter()
        .find(|(name, order, ..)| *name == verb && batch.offers(&visit.caller).contains(order));
    let Some((_, order, label, style)) = offered else {
        return go_on(
            &address("batch", [("id", &*id)]),
            Tone::Plain,
            "That has been done already, or is not open to you now.",
        );
    };
    let repeat = match visit.service().check_batch_order(&visit.caller, &id, order).await {
        Err(Error::BatchRepeats { repeated, batch: other, .. }) => Some(format!(
            "Batch {other} has made or will make the payments of {}.",
            show::counted(repeated, "row")
        )),
        checked => checked.map(|_| None)?,
    };
    let (all, unsent) = (show::counted(batch.rows, "row"), show::counted(batch.rows - batch.reached, "row"));
    let (consequence, caution) = match order {
        BatchOrder::Approve => (
            format!("{} will be paid, in {all}.", show::totals(&batch.totals_minor)),
            "Its rows cannot change. One that is flagged still waits for a review of its own.",
        ),
        BatchOrder::Cancel => (
            "No more rows will be sent, and those that can still be stopped are refunded.".into(),
            "What has been paid stays paid. A stopped batch cannot be resumed.",
        ),
        _ => (
            format!("The {unsent} not yet sent will go on."),
            "You become one of its senders, so you cannot approve it.",
        ),
    };
    Ok(html(&Question {
        visit: &visit,
        pauses: pauses(&batch),
        row: BatchRow::new(batch),
        label,
        style,
        consequence,
        caution,
        repeat,
    }))
}

pub async fn take(Posted(visit, form): Posted) -> Reply {
    let (id, (order, why)): (BatchId, _) = (form.get("id").parse()?, order(&form)?);
    if matches!(order, BatchOrder::Resume { .. })
        && !form.is("pauses", &pauses(&visit.service().batch(&visit.caller, &id).await?))
    {
        let text = "It has been paused again since you opened that form, so it was not resumed.";
        return go_on(&address("batch", [("id", &*id)]), Tone::Warn, text);
    }
    let batch = visit.service().decide_batch(&visit.caller, &id, order, why).await?;
    let (tone, text) = match (order, batch.status) {
        (BatchOrder::Approve, _) => (Tone::Good, "The batch is approved."),
        (_, BatchStatus::Finished) => (Tone::Plain, "Every row has ended already."),
        (BatchOrder::Cancel, _) if batch.may_have_queued_rows() => (Tone::Warn, QUEUED_BY_FIRST_RELEASE),
        (BatchOrder::Cancel, _) => (Tone::Good, "The batch is stopped. No more rows will be sent."),
        (BatchOrder::Pause, _) if !batch.is_paused() => (Tone::Plain, "No row was left to hold back."),
        (BatchOrder::Pause, _) => (Tone::Good, "The batch is paused."),
        (BatchOrder::Resume { .. }, _) => (Tone::Good, "The batch is no longer paused."),
    };
    go_on(&address("batch", [("id", &*id)]), tone, text)
}

/// The report, or the retry file.
pub async fn download(visit: Visit) -> Reply {
    let batch = visit.service().batch(&visit.caller, &visit.query.get("id").parse()?).await?;
    let (kind, file, _turn) = (visit.page().trim_start_matches("batch/"), scratch()?, visit.long_turn()?);
    let name = format!("{}-{kind}", batch.batch);
    match kind {
        "retry" => visit.service().report_batch(batch, io::sink(), &file).await?,
        _ => visit.service().report_batch(batch, &file, io::sink()).await?,
    };
    reply::csv(&name, stream_file(file)?)
}

/// Tells the pause that a form was opened for from a later one.
fn pauses(batch: &Batch) -> String {
    batch.decisions.iter().filter(|it| it.action == BatchAction::Pause).count().to_string()
}

fn order(form: &Fields) -> Result<(BatchOrder, Note), Invalid> {
    Ok(match form.get("verb") {
        // Whoever pauses is in a hurry, and no money moves.
        "pause" => (BatchOrder::Pause, Note::default()),
        "resume" => (BatchOrder::Resume { allows_repeat: form.is("repeat", "on") }, form.reason()?),
        "approve" => (BatchOrder::Approve, form.reason()?),
        "stop" => (BatchOrder::Cancel, form.reason()?),
        other => return Err(Invalid::new("verb", other, "is not one of the choices")),
    })
}

fn story(visit: &Visit, batch: &Batch) -> &'static str {
    match batch.status {
        BatchStatus::Stopping | BatchStatus::Stopped if batch.may_have_queued_rows() => {
            QUEUED_BY_FIRST_RELEASE
        }
        BatchStatus::Mixed => {
            "Two different files were sent under this id, so it cannot be approved or resumed. Stop it, and send what is left under new ids."
        }
        BatchStatus::AwaitsApproval if batch.reached > 0 => {
            "Some rows have been sent. The rest wait for an approval."
        }
        BatchStatus::AwaitsApproval
            if batch.is_sent_by(&visit.caller) && batch.sent_by != visit.caller.name =>
        {
            "Nothing has moved. You resumed it or sent it again, so somebody else must approve it."
        }
        BatchStatus::AwaitsApproval if batch.is_sent_by(&visit.caller) => {
            "Nothing has moved. You sent it, so somebody else must approve it: no one person can both send and release money."
        }
        BatchStatus::AwaitsApproval => {
            "Nothing has moved. It is above the limit, so a second person must approve it."
        }
        BatchStatus::Incomplete => {
            "Not all of its rows were stored. Upload the same file again, under the same id."
        }
        BatchStatus::Queued => "It is stored, and waits for a worker.",
        BatchStatus::Running => "Its rows are being paid.",
        BatchStatus::Paused => "No more rows are sent until it is resumed. Those that were sent go on.",
        BatchStatus::Waiting => "Every row has been sent. The last wait for a person or a time.",
        BatchStatus::Stopping => "It has been stopped, and some rows have yet to end.",
        BatchStatus::Stopped => "It was stopped. The retry file has the rows that may be sent again.",
        BatchStatus::Finished => "Every row has ended, paid or not.",
        BatchStatus::Unknown => "One of its ledgers cannot be read, so these figures are not whole.",
    }
}

fn progress(batch: &Batch) -> Vec<(&'static str, String, Tone, i64, i64)> {
    let parts = [
        ("Ended", batch.ended(), Tone::Good),
        ("Under way or held", batch.under_way + batch.waiting, Tone::Busy),
        ("In review", batch.in_review, Tone::Warn),
        ("Not sent", (batch.rows - batch.reached).max(0), Tone::Calm),
    ];
    let (mut before, place) = (0, |rows: i64| rows * 1000 / batch.rows.max(1));
    let part = |(name, rows, tone)| {
        before += rows;
        (name, show::count(rows), tone, place(before - rows), place(before) - place(before - rows))
    };
    parts.map(part).into()
}

fn status_name(status: &str) -> &'static str {
    match status {
        "COMPLETED" => "Paid",
        "COMPENSATED" => "Refunded or reversed",
        "FAILED" => "Refused",
        "REFUSED" => "Id used for something else",
        "PENDING" => "Open",
        "MANUAL_REVIEW" => "In review",
        "NOT_SENT" => "Not sent",
        _ => "Unknown",
    }
}

fn done(action: BatchAction) -> &'static str {
    match action {
        BatchAction::Send => "Sent",
        BatchAction::Pause => "Paused",
        BatchAction::Resume => "Resumed",
        BatchAction::Approve => "Approved",
        BatchAction::Cancel => "Stopped",
    }
}
