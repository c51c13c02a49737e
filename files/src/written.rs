//! Amounts as people write them: `1,234.50`, `1.234,50 kr.`, `US$1 234.50`, `(.50)`, `1.2345E+02`.

use remit_domain::Currency;

use crate::DecimalMark;

/// What people write for a currency beside its code and its symbol, in lower case and with no dots.
const LOCAL_SIGNS: [(&str, &[&str]); 21] = [
    ("AUD", &["a$"]),
    ("BRL", &["r$"]),
    ("CAD", &["c$", "can$"]),
    ("CHF", &["fr", "sfr"]),
    ("CNY", &["元", "￥", "rmb"]),
    ("CZK", &["kč"]),
    ("DKK", &["kr", "dkr"]),
    ("EUR", &["euro", "euros"]),
    ("IDR", &["rp"]),
    ("INR", &["rs"]),
    ("ISK", &["kr"]),
    ("JPY", &["円", "￥"]),
    ("KRW", &["원", "￦"]),
    ("NOK", &["kr", "nkr"]),
    ("PLN", &["zł"]),
    ("RUB", &["руб", "р"]),
    ("SEK", &["kr", "skr"]),
    ("SGD", &["s$", "$"]),
    ("TRY", &["tl"]),
    ("TWD", &["nt$"]),
    ("VND", &["đ", "d", "vnđ", "đồng"]),
];

/// An amount taken apart.
pub(crate) struct Written<'a> {
    pub is_negative: bool,
    number: &'a str,
    /// What stands before and after the number, less its plus or minus.
    signs: [String; 2],
    /// The dot of `Rs.50` may end the sign or start the number.
    follows_dot: bool,
}

impl<'a> Written<'a> {
    pub fn split(text: &'a str) -> Option<Self> {
        let is_digit = |c: char| c.is_ascii_digit();
        let (mut start, end) = (text.find(is_digit)?, text.rfind(is_digit)? + 1);
        let before_dot = text[..start].strip_suffix(['.', ',']);
        let follows_dot = before_dot.is_some_and(|before| before.ends_with(char::is_alphabetic));
        if before_dot.is_some() && !follows_dot {
            start -= 1;
        }
        let mut signs = [&text[..start], &text[end..]].map(|sign| sign.trim().to_lowercase());
        let around: String = signs.concat().chars().filter(|c| "+-−()".contains(*c)).collect();
        let is_negative = match &*around {
            "" | "+" => false,
            "-" | "−" | "()" => true,
            _ => return None,
        };
        for sign in &mut signs {
            sign.retain(|c| !c.is_whitespace() && !"+-−()".contains(c));
            if sign.contains(char::is_alphabetic) {
                sign.retain(|c| c != '.');
            }
        }
        Some(Self { is_negative, number: &text[start..end], signs, follows_dot })
    }

    /// Only the amount's own currency may stand beside it, and not so that it could be a fraction.
    pub fn is_in(&self, currency: Option<Currency>) -> bool {
        let may_be_fraction = |own: Currency| self.follows_dot && self.number.len() <= own.decimals().max(2);
        let fits = |sign, own| is_sign_of(own, sign) && !may_be_fraction(own);
        self.signs.iter().all(|sign| sign.is_empty() || currency.is_some_and(|own| fits(sign, own)))
    }

    pub fn has(&self, mark: DecimalMark) -> bool {
        self.number.contains(if mark == DecimalMark::Point { '.' } else { ',' })
    }

    pub fn readings(&self) -> Readings {
        Readings { point: read(self.number, '.', ','), comma: read(self.number, ',', '.') }
    }

    /// `1.2345E+02` as a plain decimal, and how many of its decimals were written.
    pub fn scientific(&self) -> Option<(String, i32)> {
        let (mantissa, exponent) = self.number.split_once(['e', 'E'])?;
        let exponent = i32::from(exponent.parse::<i8>().ok()?);
        let (whole, fraction) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, ""));
        let digits = [whole, fraction].concat();
        if whole.len() != 1 || !is_digits(&digits) {
            return None;
        }
        let zeros = "0".repeat(exponent.unsigned_abs() as usize);
        let padded = format!("{zeros}{digits}{zeros}");
        let (whole, rest) = padded.split_at((zeros.len() as i32 + 1 + exponent) as usize);
        Some((plain(whole, rest), fraction.len() as i32 - exponent))
    }
}

fn is_sign_of(currency: Currency, sign: &str) -> bool {
    let (code, symbol) = (currency.code().to_lowercase(), currency.symbol().to_lowercase().replace('.', ""));
    let is_local = |(local, signs): &(&str, &[&str])| *local == currency.code() && signs.contains(&sign);
    let beside_symbol = sign.strip_suffix(&symbol).or(sign.strip_prefix(&symbol));
    sign == code
        || beside_symbol.is_some_and(|rest| ["", &code[..2], &code].contains(&rest))
        || LOCAL_SIGNS.iter().any(is_local)
}

/// An amount as a plain decimal, under each mark that it makes sense with.
pub(crate) struct Readings {
    point: Option<String>,
    comma: Option<String>,
}

impl Readings {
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

/// Whether it could be an amount of some currency.
pub(crate) fn is_amount(text: &str) -> bool {
    let is_sign = |sign: &String| {
        !sign.contains(char::is_alphabetic)
            || sign.contains('$')
            || sign.parse::<Currency>().is_ok()
            || LOCAL_SIGNS.iter().any(|(_, signs)| signs.contains(&&**sign))
    };
    Written::split(text).is_some_and(|written| {
        let Readings { point, comma } = written.readings();
        written.signs.iter().all(is_sign) && (point.or(comma).is_some() || written.scientific().is_some())
    })
}

pub(crate) fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn read(number: &str, mark: char, other: char) -> Option<String> {
    let (whole, fraction) = number.split_once(mark).unwrap_or((number, "0"));
    let separator = whole.chars().find(|c| *c == other || c.is_whitespace() || "'’".contains(*c));
    let groups: Vec<&str> = whole.split(separator.unwrap_or(other)).collect();
    let is_grouped_well = match &groups[..] {
        [first, middle @ .., last] => {
            // Groups of three, or of two before the last as in India.
            let is_all = |size| first.len() <= size && middle.iter().all(|group| group.len() == size);
            !first.starts_with('0') && last.len() == 3 && (is_all(3) || is_all(2))
        }
        _ => true,
    };
    let is_whole = whole.is_empty() || groups.iter().all(|group| is_digits(group));
    (is_grouped_well && is_whole && is_digits(fraction)).then(|| plain(&groups.concat(), fraction))
}

/// With no spare zeros.
pub(crate) fn plain(whole: &str, fraction: &str) -> String {
    match (whole.trim_start_matches('0'), fraction.trim_end_matches('0')) {
        (whole, "") => format!("{whole:0>1}"),
        (whole, fraction) => format!("{whole:0>1}.{fraction}"),
    }
}
