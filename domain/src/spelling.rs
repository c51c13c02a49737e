//! Names that look alike are one name.
//!
//! A name travels as it was given, and a ledger stores a new one in its plain spelling. Only release
//! 0.1 stored other spellings, and a ledger finds those by their own bytes or by their plain spelling.

use std::borrow::Cow;

use unicode_normalization::{UnicodeNormalization, is_nfc};

/// With composed accents (NFC), and without the characters that show nothing.
pub fn plain(text: &str) -> Cow<'_, str> {
    if is_plain(text) { text.into() } else { text.chars().filter(|c| !is_invisible(*c)).nfc().collect() }
}

pub fn is_plain(text: &str) -> bool {
    text.is_ascii() || (is_nfc(text) && !text.contains(is_invisible))
}

/// Unicode's default ignorable code points. The migration that lists the spellings has the same set.
fn is_invisible(c: char) -> bool {
    matches!(c,
        '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}'..='\u{1160}' | '\u{17b4}'..='\u{17b5}'
        | '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}' | '\u{2060}'..='\u{206f}' | '\u{3164}'
        | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{ffa0}' | '\u{fff0}'..='\u{fff8}'
        | '\u{1bca0}'..='\u{1bca3}' | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}')
}
