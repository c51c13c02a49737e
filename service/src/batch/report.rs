//! The report on every row, and the retry file of those that may be sent again. Both are read from the
//! ledgers a page at a time, and are safe to open in a spreadsheet.

use std::{
    collections::VecDeque,
    io::{self, Write},
    time::Duration,
};

use remit_domain::{Reason, Request, State, Status, Transfer, TransferId};
use remit_files::SheetWriter;
use remit_ledger::{BatchRow, Fate, Filter, Lane};

use super::{
    Batch, Summary,
    summary::{NOT_SENT, REFUSED},
};
use crate::{Result, Service, identity::digest_id, reason_or_step};

const REQUEST_COLUMNS: [&str; 6] = ["id", "from", "to", "amount", "currency", "memo"];
/// What a row of JSON Lines may add. Programs read the report by place, so these come last.
const TERMS_COLUMNS: [&str; 3] = ["splits", "hold_seconds", "delay_seconds"];
const SENT_ELSEWHERE: &str = "sent_elsewhere";
const LIST_ROWS: u32 = 1000;

pub struct Reported {
    /// Of the very rows that were written.
    pub summary: Summary,
    pub retry_rows: u64,
}

/// Reads a lane's rows in order.
struct Reader<'a> {
    lane: &'a Lane,
    rows: VecDeque<(BatchRow, Fate)>,
    read: i64,
    /// The last row that was listed, in a lane with no pages.
    after: Option<Transfer>,
}

impl Service {
    /// Give [`io::sink`] for a sheet that is not wanted. Every source ledger must answer.
    pub async fn report_batch(
        &self,
        batch: Batch,
        report: impl Write,
        retry: impl Write,
    ) -> Result<Reported> {
        if let Some(outage) = batch.outage {
            return Err(outage.into());
        }
        let mut report = SheetWriter::with_bom(
            report,
            ["line"].iter().chain(&REQUEST_COLUMNS).chain(&["status", "reason"]).chain(&TERMS_COLUMNS),
        )?;
        let mut retry = SheetWriter::with_bom(retry, REQUEST_COLUMNS.iter().chain(&["reason"]))?;
        let (mut summary, mut retry_rows, mut unlisted) = (Summary::new(batch.clone()), 0, batch.rows);
        let mut readers: Vec<_> = batch
            .lanes
            .iter()
            .map(|lane| Reader { lane, rows: VecDeque::new(), read: 0, after: None })
            .collect();
        loop {
            for reader in &mut readers {
                if reader.rows.is_empty() && reader.read < reader.lane.rows {
                    self.read_rows(reader).await?;
                }
            }
            let next = readers.iter_mut().filter(|it| !it.rows.is_empty()).min_by_key(|it| it.rows[0].0.0);
            let Some((lane, Some((BatchRow(line, request), fate)))) =
                next.map(|it| (it.lane, it.rows.pop_front()))
            else {
                break;
            };
            let (status, reason, paid_minor) = describe(&request, &fate);
            unlisted -= 1;
            summary.count(status, 1);
            summary.sent_elsewhere += i64::from(matches!(fate, Fate::Elsewhere(_)));
            if paid_minor > 0 {
                summary.paid_minor.add(request.amount.currency(), paid_minor);
            }
            let line = if lane.has_pages { line.to_string() } else { String::new() };
            let [splits, hold, delay] = terms(&request);
            write_row(
                &mut report,
                Some(&line),
                request.id(),
                &request,
                &[status, reason, &splits, &hold, &delay],
            )?;
            if let Some(id) = retry_id(lane, &request, &fate) {
                retry_rows += 1;
                write_row(
                    &mut retry,
                    None,
                    &id,
                    &request,
                    &[if reason.is_empty() { "not_sent" } else { reason }],
                )?;
            }
        }
        summary.count(NOT_SENT, unlisted);
        report.finish().and(retry.finish())?;
        Ok(Reported { summary, retry_rows })
    }

    async fn read_rows(&self, reader: &mut Reader<'_>) -> Result<()> {
        let (lane, ledger) = (reader.lane, self.known_ledgers.get(&reader.lane.ledger)?);
        if lane.has_pages {
            reader.rows = ledger.fates(lane, reader.read).await?.into();
            reader.read += reader.rows.len() as i64;
            return Ok(());
        }
        // Of a batch of release 0.1 only the rows that it sent are known.
        let filter = Filter { batch: Some(lane.batch.clone()), ..Filter::default() };
        while reader.rows.is_empty() && reader.read < lane.rows {
            let rows = ledger.list(&filter, reader.after.as_ref(), LIST_ROWS).await?;
            reader.after = rows.last().cloned();
            reader.read = if rows.is_empty() { lane.rows } else { 0 };
            let own = rows.into_iter().filter(|row| lane.has_sent(row));
            reader.rows.extend(own.map(|row| (BatchRow(0, row.request.clone()), Fate::Sent(row.into()))));
        }
        Ok(())
    }
}

/// A row's status and reason, and what its payees have from this batch.
fn describe(request: &Request, fate: &Fate) -> (&'static str, &'static str, i64) {
    match fate {
        Fate::Paid => (Status::Completed.into(), "", request.amount.minor()),
        Fate::NotSent => (NOT_SENT, "", 0),
        Fate::Overtaken => (NOT_SENT, SENT_ELSEWHERE, 0),
        Fate::Refused(_) => (REFUSED, "id_conflict", 0),
        Fate::Elsewhere(row) => {
            let state = State::from((**row).clone());
            (state.status.into(), reason_or_step(&state).unwrap_or(SENT_ELSEWHERE), 0)
        }
        Fate::Sent(row) => {
            let state = State::from((**row).clone());
            let kept_minor = row.shares().amount_minor - state.reversed_minor;
            let paid_minor = if state.status == Status::Completed { kept_minor } else { 0 };
            (state.status.into(), reason_or_step(&state).unwrap_or_default(), paid_minor)
        }
    }
}

fn terms(request: &Request) -> [String; 3] {
    let seconds = |wait: Option<Duration>| wait.map(|wait| wait.as_secs().to_string()).unwrap_or_default();
    let splits = request.shares().describe_splits(request.amount.currency());
    [splits, seconds(request.hold()), seconds(request.delay())]
}

/// The id under which a row is offered again, if it is.
///
/// A refused id stays refused, so a retry needs a new one. It follows from the old, so that sending a
/// retry file twice, under any batch id, pays once. A row that a stop kept from being sent keeps its own.
fn retry_id(lane: &Lane, request: &Request, fate: &Fate) -> Option<TransferId> {
    // The columns cannot say these, and the row would be paid without them.
    if request.hold().or(request.delay()).is_some()
        || !request.splits.is_empty()
        || !request.metadata.is_empty()
    {
        return None;
    }
    let progress = match fate {
        Fate::NotSent => return lane.stopped_at.map(|_| request.id().clone()),
        Fate::Sent(row) | Fate::Elsewhere(row) => &row.progress,
        Fate::Paid | Fate::Overtaken | Fate::Refused(_) => return None,
    };
    let stop = progress.stop.filter(|_| matches!(progress.status(), Status::Failed | Status::Compensated))?;
    let was_meant = match stop.reason {
        Reason::Cancelled => !matches!(fate, Fate::Sent(_)) || lane.stopped_at.is_none_or(|at| stop.at < at),
        reason => matches!(reason, Reason::Reversed | Reason::FraudDenied | Reason::PayoutReturned),
    };
    let was_denied =
        remit_domain::Action::Fraud(remit_domain::Verdict::Deny).is_among(&progress.controls.decisions);
    let id = request.id();
    (!was_meant && !was_denied && !progress.is_contradicted())
        .then(|| format!("{id}-retry").try_into().unwrap_or_else(|_| digest_id("retry", id)))
}

fn write_row(
    sheet: &mut SheetWriter<impl Write>,
    line: Option<&str>,
    id: &TransferId,
    request: &Request,
    rest: &[&str],
) -> io::Result<()> {
    let (currency, memo) = (request.amount.currency(), request.memo.as_deref().unwrap_or_default());
    let amount = currency.format_minor(request.amount.minor());
    let cells = [id, &*request.source_account_id, &request.target_account_id, &amount, currency.code(), memo];
    sheet.row(line.iter().chain(&cells).chain(rest))
}
