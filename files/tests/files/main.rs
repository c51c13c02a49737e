//! Files as people save them give the same rows as a clean one, or a message that names the cause.

mod amounts;
mod books;
mod layout;
mod limits;
mod options;
mod statements;
mod totals;
mod workbooks;
mod writing;

use std::path::Path;

use proptest::test_runner::{Config, RngSeed};
use remit_files::{Options, Outline, Payment, read_payments};
use tempfile::NamedTempFile;

fn file(content: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, &content).unwrap();
    // `fuzz/run tables` starts from these files.
    if let Some(corpus) = std::env::var_os("REMIT_FUZZ_CORPUS").filter(|_| content.as_ref().len() < 1 << 15) {
        std::fs::copy(&file, Path::new(&corpus).join(file.path().file_name().unwrap())).unwrap();
    }
    file
}

/// The options in `query`, and a payer, a currency and a ledger where it gives none.
fn options(query: &str) -> Options {
    let given: Options = serde_urlencoded::from_str(query).unwrap();
    let currency = given.currency.or("USD".parse().ok());
    Options { from: "alpha:a".parse().ok(), currency, ledger: "beta".parse().ok(), ..given }
}

/// Each payment as `line target minor memo`.
fn try_read(content: impl AsRef<[u8]>, options: &Options) -> Result<(Vec<String>, Outline), String> {
    let mut rows = Vec::new();
    let outline = read_payments(file(content).path(), options, |line, payment| {
        let (target, amount, memo) = match payment {
            Payment::Row { target, amount, memo, .. } => (target, amount, memo),
            Payment::Request(request) => (request.target_account_id, request.amount, request.memo),
        };
        let memo = memo.as_deref().unwrap_or_default();
        rows.push(format!("{line} {} {} {memo}", target.name(), amount.minor()).trim().into());
        Ok(())
    });
    outline.map(|outline| (rows, outline)).map_err(|error| error.message)
}

/// The payments and then the notes, with ` / ` between them.
#[track_caller]
fn assert_reads(content: impl AsRef<[u8]>, query: &str, expected: &str) {
    let read = try_read(&content, &options(query))
        .map(|(rows, outline)| [rows, outline.notes()].concat().join(" / "));
    assert_eq!(read.as_deref(), Ok(expected), "{:?} with {query:?}", shown(content));
}

#[track_caller]
fn assert_refused(content: impl AsRef<[u8]>, query: &str, message: &str) {
    let read = try_read(&content, &options(query));
    let is_refused = read.as_ref().is_err_and(|error| error.contains(message));
    assert!(is_refused, "{:?} with {query:?} should say {message:?}: {read:?}", shown(content));
}

fn shown(content: impl AsRef<[u8]>) -> String {
    String::from_utf8_lossy(content.as_ref()).chars().take(100).collect()
}

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
