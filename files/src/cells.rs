//! Text in a spreadsheet's cell, which must neither run as a formula nor lose its leading zeros.

use std::borrow::Cow;

const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

/// `text` as a cell that a spreadsheet will not run.
pub fn as_text(text: &str) -> Cow<'_, str> {
    if needs_guard(text) { format!("'{text}").into() } else { text.into() }
}

/// Undoes [`as_text`], and the `="0012"` and `'0012` with which exports keep leading zeros.
pub(crate) fn unguard(cell: &str) -> &str {
    let cell = cell.trim();
    let is_guarded = |rest: &&str| needs_guard(rest) || rest.bytes().all(|byte| byte.is_ascii_digit());
    let quoted = || cell.strip_prefix("=\"")?.strip_suffix('"');
    cell.strip_prefix('\'').filter(is_guarded).or_else(quoted).unwrap_or(cell)
}

fn needs_guard(text: &str) -> bool {
    text.trim_start_matches([' ', '\'']).starts_with(FORMULA_STARTS)
}
