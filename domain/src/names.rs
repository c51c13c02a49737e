//! Ids, names and free text. All are bounded and printable, so they can go into a database, a
//! log or a terminal as they are.

use std::{fmt, ops::Deref, str::FromStr};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Invalid, plain};

macro_rules! text {
    ($(#[$doc:meta])* $name:ident, $check:expr) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl TryFrom<String> for $name {
            type Error = Invalid;

            fn try_from(text: String) -> Result<Self, Invalid> {
                $check(text).map(Self)
            }
        }

        impl FromStr for $name {
            type Err = Invalid;

            fn from_str(text: &str) -> Result<Self, Invalid> {
                text.to_owned().try_into()
            }
        }

        impl $name {
            /// Its [`plain`] spelling. One that has no valid plain spelling stays as it is.
            pub fn plain(&self) -> Self {
                plain(&self.0).parse().unwrap_or_else(|_| self.clone())
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

text! {
    /// Names one transfer or one funding within its ledger, for ever.
    TransferId, |text: String| check_name("id", &text, TransferId::BYTES_MAX).map(|()| text)
}
text! {
    /// Names a file of transfers. Short enough to be the start of its rows' ids.
    BatchId, |text: String| check_name("batch id", &text, 80).map(|()| text)
}
text! {
    /// What a payer says about a transfer.
    Memo, |text: String| check_text("memo", &text, 512).map(|()| text)
}
text! {
    /// Names a ledger or a rail, in lower case.
    LedgerName, |text: String| check_ledger(&text).map(|()| text.to_ascii_lowercase())
}
text! {
    /// `ledger:name`. A name with no prefix is in the ledger `main`.
    AccountId, check_account
}

impl TransferId {
    pub const BYTES_MAX: usize = 128;
}

impl LedgerName {
    /// The ledger of `DATABASE_URL`, and of accounts written with no prefix.
    pub fn main() -> Self {
        Self("main".into())
    }
}

impl AccountId {
    pub fn new(ledger: &LedgerName, name: &str) -> Result<Self, Invalid> {
        format!("{ledger}:{name}").try_into()
    }

    pub fn ledger(&self) -> LedgerName {
        LedgerName(self.parts().0.into())
    }

    pub fn is_in(&self, ledger: &LedgerName) -> bool {
        self.parts().0 == ledger.0
    }

    pub fn shares_ledger_with(&self, other: &Self) -> bool {
        self.parts().0 == other.parts().0
    }

    pub fn name(&self) -> &str {
        self.parts().1
    }

    fn parts(&self) -> (&str, &str) {
        self.0.split_once(':').expect("an account id is stored with its prefix")
    }
}

/// Who or why, from an operator or an outside service. It is tidied and never refused, since a
/// decision must not be lost over its wording.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(from = "String")]
pub struct Note(String);

impl Note {
    const BYTES_MAX: usize = 300;

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl From<&str> for Note {
    fn from(text: &str) -> Self {
        let kept = &text[..text.floor_char_boundary(Self::BYTES_MAX)];
        Self(kept.replace(is_unprintable, " ").trim().into())
    }
}

impl From<String> for Note {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl Deref for Note {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Control characters, and those that break a line or reorder the text after them.
fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub(crate) fn check_text(what: &str, text: &str, bytes_max: usize) -> Result<(), Invalid> {
    if text.len() > bytes_max {
        let cause = format!("is {} bytes long; shorten it to {bytes_max}", text.len());
        return Err(Invalid::new(what, text, cause));
    }
    if text.contains(is_unprintable) {
        return Err(Invalid::new(what, text, "holds a control character; remove it"));
    }
    Ok(())
}

pub(crate) fn check_name(what: &str, text: &str, bytes_max: usize) -> Result<(), Invalid> {
    if text.is_empty() {
        return Err(Invalid::new(what, text, "is empty; give one"));
    }
    if text.trim() != text {
        return Err(Invalid::new(what, text, "starts or ends with a space; remove it"));
    }
    check_text(what, text, bytes_max)
}

fn check_ledger(text: &str) -> Result<(), Invalid> {
    let is_word = text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
    if is_word && (1..=32).contains(&text.len()) {
        return Ok(());
    }
    Err(Invalid::new("ledger", text, "is not a ledger's name; use 1 to 32 letters, digits or _"))
}

fn check_account(mut text: String) -> Result<String, Invalid> {
    let Some((ledger, name)) = text.split_once(':') else {
        return check_account(format!("{}:{text}", LedgerName::main()));
    };
    check_ledger(ledger)?;
    check_name("account", name, 128)?;
    let prefix = ..ledger.len();
    text[prefix].make_ascii_lowercase();
    Ok(text)
}
