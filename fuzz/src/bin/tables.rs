//! Any file is read or refused in bounded time and memory, and a reading accounts for its rows.

#![no_main]

use std::{
    io::{Cursor, Read, Write},
    sync::LazyLock,
};

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use remit_files::{Error, Kind, Options, Outline, read_openings, read_payments, read_statement, sample};
use tempfile::NamedTempFile;
use zip::{CompressionMethod, ZipArchive, ZipWriter, write::SimpleFileOptions};

const OPTIONS: [&str; 4] = [
    r#"{"ledger": "beta"}"#,
    r#"{"ledger": "beta", "from": "alpha:a", "currency": "USD"}"#,
    r##"{"ledger": "beta", "from": "alpha:a", "currency": "VND", "header-lines": 0,
        "column": ["to=#1", "amount=#2"], "last-row": "total", "encoding": "windows-1252"}"##,
    r#"{"ledger": "beta", "from": "alpha:a", "currency": "USD", "round-as-shown": true,
        "numeric-accounts": true, "hidden-rows": "skip", "decimal-mark": "comma"}"#,
];

fuzz_target!(|data: &[u8]| {
    static FILE: LazyLock<NamedTempFile> = LazyLock::new(|| NamedTempFile::new().unwrap());
    let path = FILE.path();
    // Writing over a file would have some file systems flush it each time.
    std::fs::remove_file(path).unwrap();
    std::fs::write(path, data).unwrap();
    // No byte is set aside for the choice, so that an input is a file as it stands.
    let choice: usize = data.iter().map(|byte| usize::from(*byte)).sum();
    let options: &Options = &serde_json::from_str(OPTIONS[choice % 4]).unwrap();
    let mut lines = Vec::new();
    let mut take = |line| {
        lines.push(line);
        Ok(())
    };
    let read = match choice / 4 % 8 {
        0 => return drop(sample(path, options, Kind::Payments).inspect_err(check_printable)),
        1 => read_openings(path, options, |line, _| take(line)),
        2 => read_statement(path, options, |line, _| take(line)),
        _ => read_payments(path, options, |line, _| take(line)),
    };
    match read {
        Ok(outline) => check_rows(&outline, &lines),
        Err(error) => check_printable(&error),
    }
});

fn check_rows(outline: &Outline, lines: &[u64]) {
    assert_eq!(outline.rows, lines.len() as u64);
    assert!(lines.is_sorted_by(|one, next| one < next), "a line is taken twice or out of turn: {lines:?}");
    for skipped in [&outline.zero_lines, &outline.hidden_lines_skipped, &outline.total_lines] {
        let is_skipped = |line| skipped.ranges.iter().any(|(first, last)| (first..=last).contains(&line));
        assert!(!lines.iter().any(is_skipped), "{lines:?} are taken and {skipped} skipped");
    }
}

fn check_printable(error: &Error) {
    assert!(!error.message.contains(|c: char| c.is_control() && c != '\n'), "{:?}", error.message);
}

// A change to a workbook's own bytes mostly just breaks a checksum, so its parts are changed too.
fuzz_mutator!(|data: &mut [u8], size: usize, size_max: usize, seed: u32| {
    let changed = match seed % 8 {
        0 => None,
        _ => change_zip(&data[..size], seed as usize / 8).or_else(|| change_xls(&data[..size])),
    };
    match changed.filter(|changed| changed.len() <= size_max) {
        Some(changed) => {
            data[..changed.len()].copy_from_slice(&changed);
            changed.len()
        }
        None => fuzzer_mutate(data, size, size_max),
    }
});

fn change_zip(file: &[u8], choice: usize) -> Option<Vec<u8>> {
    let (mut old, mut new) =
        (ZipArchive::new(Cursor::new(file)).ok()?, ZipWriter::new(Cursor::new(Vec::new())));
    let chosen = choice.checked_rem(old.len())?;
    for index in 0..old.len() {
        let part = old.by_index(index).ok()?;
        if index == chosen {
            let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
            new.start_file(String::from_utf8_lossy(part.name_raw()), stored).ok()?;
            new.write_all(&change(part)?).ok()?;
        } else {
            new.raw_copy_file(part).ok()?;
        }
    }
    Some(new.finish().ok()?.into_inner())
}

fn change_xls(file: &[u8]) -> Option<Vec<u8>> {
    let records = change(cfb::CompoundFile::open(Cursor::new(file)).ok()?.open_stream("Workbook").ok()?)?;
    let mut new = cfb::CompoundFile::create_with_version(cfb::Version::V3, Cursor::new(Vec::new())).ok()?;
    new.create_stream("Workbook").ok()?.write_all(&records).ok()?;
    Some(new.into_inner().into_inner())
}

fn change(part: impl Read) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    let size = part.take(1 << 16).read_to_end(&mut bytes).ok()?;
    bytes.resize(size + 256, 0);
    let size = fuzzer_mutate(&mut bytes, size, size + 256);
    bytes.truncate(size);
    Some(bytes)
}
