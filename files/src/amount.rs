//! Amounts as people write them: `1,234.50`, `1.234,50`, `1 234,50`, `$1,234.50`.

use remit_domain::Currency;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum DecimalMark {
    Point,
    Comma,
}

/// An amount as a plain decimal, under each mark that it makes sense with.
pub(crate) struct Readings {
    point: Option<String>,
    comma: Option<String>,
}

impl Readings {
    /// Only the amount's own currency may stand beside it.
    pub fn of(text: &str, currency: Currency) -> Self {
        let mut number = text.trim();
        if !number.starts_with(|c: char| c.is_ascii_digit())
            || !number.ends_with(|c: char| c.is_ascii_digit())
        {
            for sign in [currency.code(), &currency.symbol()] {
                number = number.strip_prefix(sign).or(number.strip_suffix(sign)).unwrap_or(number).trim();
            }
        }
        Self { point: read(number, '.', ','), comma: read(number, ',', '.') }
    }

    /// The mark that this amount proves the file to use.
    pub fn proves(&self) -> Option<DecimalMark> {
        match (&self.point, &self.comma) {
            (Some(_), None) => Some(DecimalMark::Point),
            (None, Some(_)) => Some(DecimalMark::Comma),
            _ => None,
        }
    }

    pub fn is_ambiguous(&self) -> bool {
        self.proves().is_none() && self.point != self.comma
    }

    pub fn under(&self, mark: DecimalMark) -> Option<&str> {
        match mark {
            DecimalMark::Point => self.point.as_deref(),
            DecimalMark::Comma => self.comma.as_deref(),
        }
    }
}

pub(crate) fn is_number(text: &str) -> bool {
    let number = text.trim_matches(|c: char| !c.is_alphanumeric());
    read(number, '.', ',').or_else(|| read(number, ',', '.')).is_some()
}

fn read(number: &str, mark: char, other: char) -> Option<String> {
    let (whole, fraction) = number.split_once(mark).unwrap_or((number, "0"));
    let separator = whole.chars().find(|c| *c == other || c.is_whitespace() || "'’".contains(*c));
    let groups: Vec<&str> = whole.split(separator.unwrap_or(other)).collect();
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let is_grouped_well = match &groups[..] {
        [first, middle @ .., last] => {
            // Groups of three, or of two before the last as in India.
            let is_all = |size| first.len() <= size && middle.iter().all(|group| group.len() == size);
            !first.starts_with('0') && last.len() == 3 && (is_all(3) || is_all(2))
        }
        _ => true,
    };
    let is_number = is_grouped_well && is_digits(fraction) && groups.iter().all(|group| is_digits(group));
    is_number.then(|| {
        format!("{}.{fraction}", groups.concat()).trim_end_matches('0').trim_end_matches('.').to_owned()
    })
}
