//! As much of how a workbook shows a number as changes what a person takes it to be.

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct NumberFormat {
    /// The decimals shown, where the format fixes them.
    pub decimals: Option<u8>,
    /// The width of a format such as `0000`.
    padding: Option<u8>,
}

impl NumberFormat {
    /// One of Excel's own formats, which a file names by number alone.
    pub fn built_in(id: u32) -> Self {
        let decimals = match id {
            1 | 3 | 5 | 6 | 37 | 38 | 41 | 42 => Some(0),
            2 | 4 | 7 | 8 | 39 | 40 | 43 | 44 => Some(2),
            _ => None,
        };
        Self { decimals, padding: None }
    }

    /// Reads a code such as `#,##0.00 "USD";(#,##0.00)`.
    pub fn from_code(code: &str) -> Self {
        let (mut digits, mut rest) = (String::new(), code.chars());
        while let Some(c) = rest.next() {
            match c {
                ';' => break,
                '"' => _ = rest.find(|c| *c == '"'),
                '[' if rest.as_str().starts_with(['<', '>', '=']) => return Self::default(),
                '[' => _ = rest.find(|c| *c == ']'),
                '\\' | '_' | '*' => _ = rest.next(),
                '%' | '/' | 'E' | 'e' => return Self::default(),
                '0' | '#' | '?' | '.' | ',' => digits.push(c),
                _ => {}
            }
        }
        // A comma after the digits shows thousands.
        if digits.is_empty() || digits.ends_with(',') || digits.contains(",.") {
            return Self::default();
        }
        let is_padded = code.len() > 1 && code.bytes().all(|byte| byte == b'0');
        Self {
            decimals: digits.split_once('.').map_or(0, |(_, fraction)| fraction.len()).try_into().ok(),
            padding: code.len().try_into().ok().filter(|_| is_padded),
        }
    }

    /// Works the format out from the text that a cell shows.
    pub fn from_shown(number: f64, shown: &str) -> Self {
        let digits: String = shown.chars().filter(char::is_ascii_digit).collect();
        let is_shown = |decimals: &u8| digits.parse() == Ok(scaled(number, *decimals).round().abs());
        let is_padded = shown.len() > 1 && shown.starts_with('0') && digits == shown;
        Self { decimals: (0..=4).find(is_shown), padding: shown.len().try_into().ok().filter(|_| is_padded) }
    }

    /// A whole number with the leading zeros that this format gives it, if it gives any.
    pub fn padded(self, number: f64) -> Option<String> {
        let width = usize::from(self.padding.filter(|_| number >= 0.0 && number.fract() == 0.0)?);
        Some(format!("{number:0width$}"))
    }
}

/// A spreadsheet keeps 15 digits, and what a float has beyond them is noise.
pub(crate) fn significant(number: f64) -> f64 {
    format!("{number:.14e}").parse().unwrap_or(number)
}

/// The number in units of its last decimal.
pub(crate) fn scaled(number: f64, decimals: u8) -> f64 {
    significant(number * 10f64.powi(decimals.into()))
}
