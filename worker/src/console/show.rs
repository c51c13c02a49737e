//! Values as people read them.

use std::borrow::Borrow;

use chrono::Utc;
use remit_domain::{AccountId, Currency, Money, Reason, Review, ReviewReason, State, Status, Step, Time};
use remit_service::{Cursor, Offers, Totals};

use super::{Visit, fields::address};

/// A class of the stylesheet.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Tone {
    Good,
    Busy,
    Warn,
    Bad,
    Plain,
    Calm,
}

pub struct Amount {
    pub figure: String,
    pub currency: Currency,
}

pub struct Badge {
    pub tone: Tone,
    pub text: &'static str,
}

/// Text, and the page that it leads to if it has one.
#[derive(Clone)]
pub struct Link {
    pub text: String,
    pub to: Option<String>,
}

#[derive(Default)]
pub struct Pages {
    pub first: Option<String>,
    pub next: Option<String>,
}

pub struct TransferRow {
    pub name: Link,
    pub from: Link,
    pub to: Link,
    /// After a smaller capture, what that kept.
    pub amount: Amount,
    pub badge: Badge,
    pub sender: String,
    pub state: State,
}

impl Amount {
    pub fn new(currency: Currency, minor: impl Into<i128>) -> Self {
        let plain = currency.format_minor(minor);
        let (sign, digits) = plain.strip_prefix('-').map_or(("", &*plain), |digits| ("−", digits));
        let (whole, fraction) = digits.split_at(digits.find('.').unwrap_or(digits.len()));
        Self { figure: format!("{sign}{}{fraction}", grouped(whole)), currency }
    }
}

impl From<Money> for Amount {
    fn from(money: Money) -> Self {
        Self::new(money.currency(), money.minor())
    }
}

impl std::fmt::Display for Amount {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.figure, self.currency)
    }
}

impl Link {
    pub fn text(text: impl ToString) -> Self {
        Self { text: text.to_string(), to: None }
    }

    pub fn new(text: impl ToString, to: String) -> Self {
        Self { text: text.to_string(), to: Some(to) }
    }

    /// To the page of the transfer, batch or account that has this id.
    pub fn to(page: &str, id: &str) -> Self {
        Self::new(id, address(page, [("id", id)]))
    }

    /// An account at a bank has no page.
    pub fn account(visit: &Visit, id: &AccountId) -> Self {
        let is_ours = visit.service().settings.ledgers.contains_key(&id.ledger());
        if is_ours { Self::to("account", id) } else { Self::text(id) }
    }
}

impl Pages {
    pub fn new(visit: &Visit, next: Option<Cursor>) -> Self {
        let at = |place: &str| visit.query.address_with(visit.page(), "after", place);
        Self { first: visit.query.cursor().map(|_| at("")), next: next.map(|Cursor(place)| at(&place)) }
    }
}

impl TransferRow {
    pub fn new(visit: &Visit, state: State) -> Self {
        let request = &state.request;
        Self {
            name: Link::to("transfer", &request.key()),
            from: Link::account(visit, &request.source_account_id),
            to: Link::account(visit, &request.target_account_id),
            amount: Amount::new(request.amount.currency(), state.shares().amount_minor),
            badge: badge(&state),
            sender: state
                .sent_by
                .as_ref()
                .map_or("unknown".into(), |name| person(name, state.sender_verified)),
            state,
        }
    }

    pub fn all(visit: &Visit, states: Vec<State>) -> Vec<Self> {
        states.into_iter().map(|state| Self::new(visit, state)).collect()
    }

    /// Each payee and its part, unless the target is the only one.
    pub fn split_payees(&self) -> Vec<(AccountId, Amount)> {
        let shares = self.state.shares();
        let payees =
            shares.payees(&self.state.request.target_account_id).filter(|_| !shares.splits.is_empty());
        payees.map(|(payee, minor)| (payee.clone(), Amount::new(self.amount.currency, minor))).collect()
    }

    pub async fn offers(&self, visit: &Visit) -> Offers {
        visit.service().offers(&visit.caller, std::slice::from_ref(&self.state)).await.remove(0)
    }

    pub async fn all_with_offers(visit: &Visit, states: Vec<State>) -> Vec<(Self, Offers)> {
        let offers = visit.service().offers(&visit.caller, &states).await;
        Self::all(visit, states).into_iter().zip(offers).collect()
    }
}

fn badge(state: &State) -> Badge {
    let is_reversal = state.request.reverses.is_some();
    let (tone, text) = match (state.status, state.failure_reason, state.current_step) {
        _ if state.contradicted => (Tone::Bad, "Bank disagrees"),
        (_, None, Step::Done) if is_reversal => (Tone::Good, "Given back"),
        (_, _, Step::Done) if is_reversal => (Tone::Bad, "Moved nothing"),
        (Status::Completed, ..) if state.reversed_minor > 0 => (Tone::Good, "Partly reversed"),
        (Status::Completed, ..) => (Tone::Good, "Paid"),
        (Status::Failed, ..) => (Tone::Bad, "Refused"),
        (Status::Compensated, Some(Reason::Reversed), _) => (Tone::Plain, "Reversed"),
        (Status::Compensated, Some(Reason::PayoutReturned), _) => (Tone::Plain, "Returned"),
        (Status::Compensated, ..) => (Tone::Plain, "Refunded"),
        (Status::ManualReview, ..) => (Tone::Warn, "In review"),
        (.., Step::Hold) => (Tone::Busy, "On hold"),
        (.., Step::Delay) => (Tone::Busy, "Scheduled"),
        (.., Step::Fence | Step::Refund) => (Tone::Busy, "Stopping"),
        _ => (Tone::Busy, "Under way"),
    };
    Badge { tone, text }
}

pub fn review_reason(review: &Review) -> &'static str {
    match review.reason {
        ReviewReason::LargeAmount => "Large amount",
        ReviewReason::FraudReview => "Flagged by the fraud check",
        ReviewReason::FraudUnavailable => "No answer from the fraud check",
        ReviewReason::CompensationStuck => "The refund is stuck",
        ReviewReason::PayoutUnknown => "No answer from the bank",
    }
}

/// A name that no key has proved could be anybody's.
pub fn person(name: &str, is_verified: bool) -> String {
    if is_verified || name == "remit" { name.into() } else { format!("{name} (unverified)") }
}

pub fn count(number: impl ToString) -> String {
    grouped(&number.to_string())
}

/// Such as `1 transfer` or `2,000 transfers`.
pub fn counted(number: impl ToString, noun: &str) -> String {
    let number = count(number);
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

pub fn totals(totals: &Totals) -> String {
    let amounts = totals.0.iter().map(|(currency, minor)| Amount::new(*currency, *minor).to_string());
    if totals.0.is_empty() { "nothing".into() } else { amounts.collect::<Vec<_>>().join(" and ") }
}

/// A message as a sentence. One that starts with an id or a name keeps its first letter.
pub fn sentence(text: &str) -> String {
    let is_word =
        |word: &str| !word.is_empty() && word.trim_end_matches(',').bytes().all(|b| b.is_ascii_lowercase());
    let mut text = text.to_owned();
    if text.split(' ').next().is_some_and(is_word) {
        text[..1].make_ascii_uppercase();
    }
    if text.is_empty() || text.ends_with(['.', '?', '!']) { text } else { text + "." }
}

/// A code such as `balance_differs`, in words.
pub fn words(code: impl ToString) -> String {
    sentence(&code.to_string().replace('_', " ")).trim_end_matches('.').into()
}

pub fn time(time: impl Borrow<Time>) -> String {
    time.borrow().format("%-d %b %Y, %H:%M:%S UTC").to_string()
}

pub fn is_past(time: impl Borrow<Time>) -> bool {
    *time.borrow() < Utc::now()
}

/// How far it is from now, either way.
pub fn distance(time: impl Borrow<Time>) -> String {
    match (*time.borrow() - Utc::now()).num_minutes().abs() {
        0 => "under a minute".into(),
        minutes @ ..120 => counted(minutes, "minute"),
        minutes @ ..2880 => counted(minutes / 60, "hour"),
        minutes => counted(minutes / 1440, "day"),
    }
}

fn grouped(digits: &str) -> String {
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}
