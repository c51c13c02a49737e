//! A cursor is refused, or gives a place that PostgreSQL takes and that is written back unchanged.

#![no_main]

use std::fmt::Debug;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use remit_domain::{AccountId, BatchId, Cursor, LedgerName, Time, TransferId};
use serde::{Serialize, de::DeserializeOwned};

/// 24 November 4714 BC.
const POSTGRES_FIRST_SECOND: i64 = -210_866_803_200;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    for text in [String::from_utf8_lossy(data).into(), BASE64_URL_SAFE_NO_PAD.encode(data)] {
        let cursor = &Cursor(text);
        read::<String>(cursor);
        if let Some(account) = read::<AccountId>(cursor) {
            check_text(&account);
            assert!(account.is_in(&account.ledger()));
        }
        read::<(LedgerName, i64)>(cursor);
        if let Some((_, id)) = read::<(LedgerName, TransferId)>(cursor) {
            check_text(&id);
        }
        if let Some((time, _)) = read::<(Time, i64)>(cursor) {
            check_time(time);
        }
        if let Some((time, batch)) = read::<(Time, BatchId)>(cursor) {
            check_time(time);
            check_text(&batch);
        }
        if let Some((time, id, _)) = read::<(Time, TransferId, LedgerName)>(cursor) {
            check_time(time);
            check_text(&id);
        }
    }
});

fn read<P: Serialize + DeserializeOwned + PartialEq + Debug>(cursor: &Cursor) -> Option<P> {
    let place = cursor.place().inspect_err(|refusal| assert!(!refusal.0.contains(char::is_control))).ok()?;
    assert_eq!(Cursor::at(&place).place().as_ref(), Ok(&place));
    Some(place)
}

fn check_text(text: &str) {
    assert!(!text.contains('\0'), "{text:?}");
}

fn check_time(time: Time) {
    assert!(time.timestamp() >= POSTGRES_FIRST_SECOND, "{time}");
}
