//! The stored form of a lane's rows.

use remit_domain::Request;
use serde::{Deserialize, Serialize};

use super::Lane;
use crate::{Cause, Error, Ledger};

/// One commit debits a page at most.
const PAGE_ROWS_MAX: i64 = 1000;
const PAGE_BYTES_MAX: usize = 1 << 20;
const COMPRESSION_LEVEL: i32 = 1;

/// A row of a file, and its line there.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct BatchRow(pub u64, pub Request);

pub struct Page {
    /// How many of the lane's rows come before it.
    pub first: i64,
    pub bytes: Vec<u8>,
}

/// Cuts one lane's rows into pages.
#[derive(Default)]
pub struct PageWriter {
    json: Vec<u8>,
    first: i64,
    rows: i64,
}

impl PageWriter {
    /// Returns a page when this row fills one.
    pub fn push(&mut self, row: &BatchRow) -> Option<Page> {
        self.json.push(if self.rows == 0 { b'[' } else { b',' });
        serde_json::to_writer(&mut self.json, row).expect("a request is plain data");
        self.rows += 1;
        if self.rows == PAGE_ROWS_MAX || self.json.len() >= PAGE_BYTES_MAX { self.cut() } else { None }
    }

    /// The rows since the last page, if there are any.
    pub fn cut(&mut self) -> Option<Page> {
        if self.rows == 0 {
            return None;
        }
        self.json.push(b']');
        let bytes = zstd::bulk::compress(&self.json, COMPRESSION_LEVEL).expect("any bytes can be compressed");
        let page = Page { first: self.first, bytes };
        *self = Self { first: self.first + self.rows, ..Self::default() };
        Some(page)
    }
}

impl Page {
    pub fn rows(&self) -> std::io::Result<Vec<BatchRow>> {
        Ok(serde_json::from_slice(&zstd::decode_all(&self.bytes[..])?)?)
    }
}

impl Ledger {
    /// The lane's rows from the place `from` to the end of its page.
    pub(super) async fn read_page(&self, lane: &Lane, from: i64) -> Result<Vec<BatchRow>, Error> {
        let page = self.on_connection(async |db, _| {
            let query = sqlx::query_as!(
                Page,
                "SELECT first, rows AS bytes FROM remit.batch_pages WHERE batch = $1 AND first <= $2
                ORDER BY first DESC LIMIT 1",
                &*lane.batch,
                from,
            );
            Ok(query.fetch_optional(db).await?)
        });
        let broken = |why: String| {
            self.error(Cause::Fault(format!("row {from} of batch {} cannot be read: {why}", lane.batch)))
        };
        let page = page.await?.ok_or_else(|| broken("it has no pages".into()))?;
        let rows = page.rows().map_err(|error| broken(error.to_string()))?;
        let rows: Vec<_> =
            (page.first..).zip(rows).filter(|(place, _)| *place >= from).map(|(_, row)| row).collect();
        if rows.is_empty() { Err(broken("its page is missing".into())) } else { Ok(rows) }
    }
}
