//! A file that has been read whole and found sound, with an id on every row.

use remit_domain::{BatchId, Invalid, LedgerName, Request};
use remit_files::{Input, Options, Outline, Payment, read_payments};
use remit_ledger::{BatchRecord, payment_hash};
use serde::{Deserialize, Serialize};

use crate::{
    Result, Service,
    identity::{FirstLines, Occurrences, digest, digest_id},
    spool::{Spool, Spooled},
    totals::Totals,
};

#[derive(Serialize, Deserialize)]
pub struct Row {
    pub line: u64,
    pub request: Request,
}

pub struct Plan {
    pub id: BatchId,
    pub spool: Spooled,
    /// Each ledger that pays, with what it will remember of the file.
    pub sources: Vec<(LedgerName, BatchRecord)>,
    /// For each row, the place of its ledger in `sources`.
    pub source_places: Vec<u16>,
    pub has_own_ids: bool,
    pub totals: Totals,
    pub outline: Outline,
}

impl Plan {
    pub fn read(service: &Service, file: Input, id: BatchId, options: &Options) -> Result<Self> {
        let (mut spool, mut own_ids, mut occurrences) =
            (Spool::new()?, FirstLines::default(), Occurrences::default());
        let mut payments: Vec<(LedgerName, Vec<i64>)> = Vec::new();
        let (mut source_places, mut totals, mut has_own_ids, mut fingerprint) =
            (Vec::new(), Totals::default(), false, 0u128);
        let outline = read_payments(file, options, |line, payment| {
            let (request, has_own_id) = identify(payment, &id, &mut occurrences);
            check(service, &request)?;
            if has_own_id {
                has_own_ids = true;
                own_ids.claim("id", request.id(), line)?;
            }
            // A sum, so that the order of the rows does not matter.
            fingerprint =
                fingerprint.wrapping_add(digest(&format!("{}\n{}", request.id(), content(&request))));
            let (source, amount) = (&request.source_account_id, request.amount);
            let place = payments.iter().position(|(ledger, _)| source.is_in(ledger)).unwrap_or_else(|| {
                payments.push((source.ledger(), Vec::new()));
                payments.len() - 1
            });
            payments[place].1.push(payment_hash(
                source,
                &request.target_account_id,
                amount.minor(),
                amount.currency().code(),
            ));
            source_places.push(u16::try_from(place).expect("ledgers are few"));
            totals.add(amount.currency(), amount.minor());
            spool.push(&Row { line, request });
            Ok(())
        })?;
        let sources = payments.into_iter().map(|(ledger, mut payments)| {
            payments.sort_unstable();
            (ledger, BatchRecord { id: id.clone(), fingerprint: fingerprint.to_be_bytes(), payments })
        });
        let sources = sources.collect();
        Ok(Self { id, spool: spool.finish()?, sources, source_places, has_own_ids, totals, outline })
    }

    pub fn rows(&self) -> usize {
        self.source_places.len()
    }
}

/// A row with no id of its own gets one from the batch, its content, and which occurrence it is.
fn identify(payment: Payment, batch: &BatchId, occurrences: &mut Occurrences) -> (Request, bool) {
    match payment {
        Payment::Request(request) => (request, true),
        Payment::Row { id: Some(id), source, target, amount, memo } => {
            (Request { memo, ..Request::new(id, source, target, amount) }, true)
        }
        Payment::Row { id: None, source, target, amount, memo } => {
            let unnamed = batch.parse().expect("a batch's id is a valid id");
            let mut request = Request { memo, ..Request::new(unnamed, source, target, amount) };
            let content = content(&request);
            request.transaction_id = digest_id(batch, &format!("{content}\n{}", occurrences.next(&content)));
            (request, false)
        }
    }
}

/// Everything of a request but its id. No field can hold a line break.
fn content(request: &Request) -> String {
    let Request { source_account_id: source, target_account_id: target, amount, .. } = request;
    let [delay, hold, deadline] = [request.delay_seconds, request.hold_seconds, request.deadline_seconds]
        .map(Option::unwrap_or_default);
    let memo = request.memo.as_deref().unwrap_or_default();
    format!(
        "{source}\n{target}\n{}\n{}\n{memo}\n{delay}\n{hold}\n{deadline}",
        amount.minor(),
        amount.currency()
    )
}

fn check(service: &Service, request: &Request) -> Result<(), Invalid> {
    request.check()?;
    service.ledger_of(&request.source_account_id)?;
    if service.settings.policy.rails.contains_key(&request.target_account_id.ledger()) {
        return Ok(());
    }
    service.ledger_of(&request.target_account_id).map(drop)
}
