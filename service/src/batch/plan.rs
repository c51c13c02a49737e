//! A file that has been read whole and found sound, with an id on every row.

use std::{collections::BTreeMap, fs::File, io, ops::Range, os::unix::fs::FileExt};

use remit_domain::{BatchId, Invalid, LedgerName, Request, plain};
use remit_files::{Input, Options, Outline, Payment, read_payments};
use remit_ledger::{BatchRow, Page, PageWriter, payment_hash};

use crate::{
    Result, Service,
    identity::{FirstLines, Occurrences, digest, digest_id},
    totals::Totals,
};

pub struct Plan {
    pub id: BatchId,
    pub fingerprint: [u8; 16],
    pub rows: i64,
    pub lanes: BTreeMap<LedgerName, PlannedLane>,
    pub has_own_ids: bool,
    pub totals: Totals,
    pub outline: Outline,
    /// The pages. Memory stays small, and what is stored is what was checked even if the file changes.
    spool: File,
}

/// The rows that one ledger pays.
#[derive(Default)]
pub struct PlannedLane {
    /// Sorted, once the file has been read.
    pub payments: Vec<i64>,
    writer: PageWriter,
    /// How many rows come before each page, and where it is in the spool.
    pages: Vec<(i64, Range<u64>)>,
}

impl Plan {
    pub fn read(service: &Service, file: Input, id: BatchId, options: &Options) -> Result<Self> {
        let (spool, mut spooled) = (tempfile::tempfile()?, io::Result::Ok(0));
        let mut keep = |lane: &mut PlannedLane, page: Option<Page>| {
            if let (Some(page), Ok(start)) = (page, &spooled) {
                let (start, end) = (*start, start + page.bytes.len() as u64);
                lane.pages.push((page.first, start..end));
                spooled = spool.write_all_at(&page.bytes, start).map(|()| end);
            }
        };
        let (mut own_ids, mut occurrences) = (FirstLines::default(), Occurrences::default());
        let mut lanes = BTreeMap::<_, PlannedLane>::new();
        let (mut rows, mut totals, mut has_own_ids, mut fingerprint) = (0, Totals::default(), false, 0u128);
        let outline = read_payments(file, options, |line, payment| {
            let (request, has_own_id) = identify(payment, &id, &mut occurrences);
            check(service, &request)?;
            if has_own_id {
                has_own_ids = true;
                own_ids.claim("id", &plain(request.id()), line)?;
            }
            // A sum, so that the order of the rows does not matter.
            fingerprint =
                fingerprint.wrapping_add(digest(&format!("{}\n{}", request.id(), content(&request))));
            rows += 1;
            totals.add(request.amount.currency(), request.amount.minor());
            let lane = lanes.entry(request.ledger()).or_default();
            lane.payments.push(payment_hash(&request));
            let page = lane.writer.push(&BatchRow(line, request));
            keep(lane, page);
            Ok(())
        })?;
        for lane in lanes.values_mut() {
            lane.payments.sort_unstable();
            let page = lane.writer.cut();
            keep(lane, page);
        }
        spooled?;
        Ok(Self {
            id,
            fingerprint: fingerprint.to_be_bytes(),
            rows,
            lanes,
            has_own_ids,
            totals,
            outline,
            spool,
        })
    }

    pub fn pages<'a>(
        &'a self,
        lane: &'a PlannedLane,
    ) -> Box<dyn Iterator<Item = io::Result<Page>> + Send + 'a> {
        Box::new(lane.pages.iter().map(|(first, span)| {
            let mut bytes = vec![0; (span.end - span.start) as usize];
            self.spool.read_exact_at(&mut bytes, span.start).map(|()| Page { first: *first, bytes })
        }))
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

/// Everything of a request but its id. No field can hold a line break. Stored ids and fingerprints
/// follow from this, so a new field may show only in the requests that have it.
fn content(request: &Request) -> String {
    let Request { source_account_id: source, target_account_id: target, amount, .. } = request;
    let [delay, hold, deadline] = [request.delay_seconds, request.hold_seconds, request.deadline_seconds]
        .map(Option::unwrap_or_default);
    let memo = request.memo.as_deref().unwrap_or_default();
    let (minor, currency) = (amount.minor(), amount.currency());
    let mut content = format!("{source}\n{target}\n{minor}\n{currency}\n{memo}\n{delay}\n{hold}\n{deadline}");
    content.extend(
        request.splits.iter().map(|split| format!("\nsplit\n{}\n{}", split.account_id, split.amount_minor)),
    );
    content.extend(request.metadata.iter().map(|(key, value)| format!("\nmeta\n{key}\n{value}")));
    content
}

fn check(service: &Service, request: &Request) -> Result<(), Invalid> {
    request.check()?;
    service.ledger_of(&request.source_account_id)?;
    if service.settings.policy.rails.contains_key(&request.target_account_id.ledger()) {
        return Ok(());
    }
    service.ledger_of(&request.target_account_id).map(drop)
}
