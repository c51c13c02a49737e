//! Asking before a decision about one transfer, and taking it.

use askama::Template;
use remit_domain::{Invalid, Part, Split, State};
use remit_service::{Decided, Effect, Order, Prospect, Story, Verb};

use super::{
    Fields, Posted, Reply, Trouble, Visit, WAIT,
    fields::address,
    reply::{go_on, html},
    show::{self, Amount, Tone, TransferRow},
};

#[derive(Template)]
#[template(path = "decide.html")]
struct Question<'a> {
    visit: &'a Visit,
    row: TransferRow,
    wording: Wording,
    /// For a capture or a reversal, each payee and its amount.
    parts: Vec<(String, String)>,
    /// What will happen, or why nothing can.
    outcome: Result<Vec<String>, String>,
}

pub struct Wording {
    pub label: &'static str,
    pub style: &'static str,
    question: &'static str,
    caution: &'static str,
    asks_reference: bool,
}

impl Wording {
    pub fn of(verb: Verb) -> Self {
        let final_word = "Record only what the bank has confirmed. It cannot be changed afterwards.";
        let (label, question, caution) = match verb {
            Verb::Approve => ("Approve", "Approve this transfer?", ""),
            Verb::Cancel => {
                ("Cancel and refund", "Cancel this transfer?", "If it is paid first, you will be told.")
            }
            Verb::Capture => ("Capture", "Capture this hold?", "A hold is captured only once."),
            Verb::Reverse => ("Reverse", "Reverse this payment?", "A reversal cannot be undone."),
            Verb::Retry => ("Try again", "Try this step again?", "Nothing is paid twice."),
            Verb::ResolvePaid => ("Record as paid", "Did the bank pay it?", final_word),
            Verb::ResolveUnpaid => ("Record as not paid", "Did the bank not pay it?", final_word),
            Verb::Acknowledge => ("Acknowledge", "Has this been made good?", "No money moves."),
            Verb::Return => ("Book a return", "Did the bank send it back?", final_word),
        };
        let is_risky = matches!(verb, Verb::Cancel | Verb::Reverse | Verb::ResolveUnpaid | Verb::Return);
        let asks_reference = matches!(verb, Verb::ResolvePaid | Verb::ResolveUnpaid | Verb::Return);
        Self { label, style: if is_risky { "risky" } else { "" }, question, caution, asks_reference }
    }
}

pub async fn ask(visit: Visit) -> Reply {
    let (query, verb) = (&visit.query, visit.query.choice::<Verb>("verb")?);
    let story = visit.service().transfer(&visit.caller, query.get("id")).await?.value;
    let row = TransferRow::new(&visit, story.state.clone());
    let page = address("transfer", [("id", &*row.name.text)]);
    if story.reversals.iter().any(|reversal| *reversal.transaction_id == *query.get("reference")) {
        return go_on(&page, Tone::Plain, "That reversal has been asked for already.");
    }
    if !row.offers(&visit).await.verbs.contains(&verb) {
        return go_on(&page, Tone::Plain, "That has been done already, or is not open to you now.");
    }
    let mut figures = most(verb, &story);
    if !figures.is_empty() && !query.all("part").is_empty() {
        figures = query.all("part").into_iter().map(Into::into).collect();
    }
    let outcome = match foresee(&visit, verb, &story.state, &figures).await {
        Ok(lines) => Ok(lines),
        Err(trouble) => Err(trouble.into_fault()?),
    };
    let parts = story.payees().into_iter().map(|payee| payee.account.to_string()).zip(figures).collect();
    let wording = Wording::of(verb);
    Ok(html(&Question { visit: &visit, row, wording, parts, outcome }))
}

pub async fn take(Posted(visit, form): Posted) -> Reply {
    let (service, verb) = (visit.service(), form.choice::<Verb>("verb")?);
    let state = service.stored_transfer(&visit.caller, form.get("id")).await?;
    let (name, order) = (state.request.key(), order(verb, &state, &form)?);
    let Decided { effect, .. } = service.decide_directly(&visit.caller, &name, order, WAIT).await?;
    let (tone, text) = match effect {
        Effect::Done => (Tone::Good, "That is done.".into()),
        Effect::Pending => (Tone::Busy, "Your decision is recorded. The transfer has not ended yet.".into()),
        Effect::StoppedAlready => (Tone::Plain, "It had been stopped already, for another reason.".into()),
        Effect::NotPaid => (Tone::Bad, "It was not paid.".into()),
        Effect::NotReversed(reason) => {
            (Tone::Bad, format!("The reversal moved nothing. {}.", show::words(reason)))
        }
        Effect::TooLate => (Tone::Bad, "It was too late: the transfer had been paid.".into()),
        Effect::Contradicts => (Tone::Bad, "That is not what was booked. It is recorded as a break.".into()),
    };
    go_on(&address("transfer", [("id", &*name)]), tone, text)
}

/// The most that a capture or a reversal can be for, payee by payee.
fn most(verb: Verb, story: &Story) -> Vec<String> {
    let minors = story.payees().into_iter().filter_map(|payee| match verb {
        Verb::Capture => Some(payee.asked_minor),
        Verb::Reverse => Some(payee.paid_minor - payee.given_back_minor),
        _ => None,
    });
    minors.map(|minor| story.state.request.amount.currency().format_minor(minor)).collect()
}

fn order(verb: Verb, state: &State, form: &Fields) -> Result<Order, Invalid> {
    let (part, why) = (part(verb, state, &form.all("part"))?, form.reason()?);
    match verb {
        Verb::Approve => {
            Err(Invalid("an approval names the review that was shown; open it from Reviews".into()))
        }
        Verb::Reverse => Order::reverse(Some(form.get("reference").parse()?), part, why),
        _ => Ok(Order { part, ..Order::new(verb.action(form.get("reference").into()), why) }),
    }
}

/// `figures` has the target's amount, and then each split's.
fn part(verb: Verb, state: &State, figures: &[&str]) -> Result<Option<Part>, Invalid> {
    let request = &state.request;
    if !matches!(verb, Verb::Capture | Verb::Reverse) {
        return Ok(None);
    }
    if figures.len() != request.splits.len() + 1 {
        return Err(Invalid("give one amount for each payee".into()));
    }
    let minors = figures.iter().map(|figure| request.amount.currency().parse_minor(figure));
    let minors = minors.collect::<Result<Vec<_>, _>>()?;
    let splits = request.splits.iter().zip(&minors[1..]);
    let splits = splits.map(|(split, minor)| Split { amount_minor: *minor, ..split.clone() }).collect();
    Ok(Some(Part { amount_minor: Some(minors.iter().sum()), splits: Some(splits) }))
}

/// Asks the ledgers' own rules, which write nothing.
async fn foresee(
    visit: &Visit,
    verb: Verb,
    state: &State,
    figures: &[String],
) -> Result<Vec<String>, Trouble> {
    // The person has yet to give the reason and any reference of the bank's.
    let reference = if verb == Verb::Reverse { visit.query.get("reference") } else { "to come" };
    let given = figures
        .iter()
        .map(|figure| ("part", &**figure))
        .chain([("reason", "to come"), ("reference", reference)]);
    let form = Fields(given.map(|(name, value)| (name.into(), value.into())).collect());
    let order = order(verb, state, &form)?;
    let forecast = visit.service().forecast_decision(&visit.caller, &state.request.key(), order).await?;
    let fault = match forecast.prospect {
        Prospect::TakesEffect => return Ok(consequences(verb, state, &forecast.state)),
        Prospect::Refused(refusal) => refusal.to_string(),
        Prospect::Rejected(reason, payee) => format!("nothing would move: {}", reason.explain(&payee)),
        Prospect::Refunded(reason, payee) => format!("it would be refunded: {}", reason.explain(&payee)),
        Prospect::Contradicts => "it has been booked with the other outcome".into(),
    };
    Err(Invalid(fault).into())
}

/// For a reversal, `after` is the reversal's own state.
fn consequences(verb: Verb, state: &State, after: &State) -> Vec<String> {
    let (source, target) = (&state.request.source_account_id, &state.request.target_account_id);
    let amount = |minor: i64| Amount::new(state.request.amount.currency(), minor);
    let shares = after.shares();
    let each = |does: &str| -> Vec<String> {
        shares.payees(target).map(|(payee, minor)| format!("{payee} {does} {}.", amount(minor))).collect()
    };
    let back =
        |minor: i64| Vec::from_iter((minor > 0).then(|| format!("{source} gets {} back.", amount(minor))));
    match verb {
        Verb::Approve | Verb::Capture => {
            [each("gets"), back(state.request.amount.minor() - shares.amount_minor)].concat()
        }
        Verb::Reverse => [each("gives back"), back(shares.amount_minor)].concat(),
        Verb::Cancel | Verb::ResolveUnpaid => back(shares.amount_minor),
        Verb::Return => back(shares.target_minor()),
        Verb::ResolvePaid => each("is booked as having"),
        Verb::Retry => vec!["Remit tries the step that it is waiting at now.".into()],
        Verb::Acknowledge => vec!["It no longer counts as a break in the books.".into()],
    }
}
