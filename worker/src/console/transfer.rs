//! Where one transfer's money is, and what can be done about it.

use askama::Template;
use remit_domain::{Action, Decision, State, Time};
use remit_service::{Happening, Involvement, Next, Noted, Offers, Verb, new_id};

use super::{
    Reply, Visit,
    decide::Wording,
    fields::address,
    reply::html,
    show::{self, Amount, Link, TransferRow},
    steps::{self, Mark, Stage},
};

#[derive(Template)]
#[template(path = "transfer.html")]
struct Page<'a> {
    visit: &'a Visit,
    row: TransferRow,
    /// It will change by itself soon, so the page follows it.
    is_moving: bool,
    notices: Vec<String>,
    advice: &'static str,
    actions: Vec<(Link, &'static str)>,
    steps: Vec<Stage>,
    payees: Vec<(Link, Amount, Amount, Amount)>,
    reversals: Vec<TransferRow>,
    timeline: Vec<(Time, String)>,
    facts: Vec<(String, Link)>,
}

pub async fn show(visit: Visit) -> Reply {
    let Noted { value: story, notices } =
        visit.service().transfer(&visit.caller, visit.query.get("id")).await?;
    let (row, state) = (TransferRow::new(&visit, story.state.clone()), &story.state);
    let (offers, amount) = (row.offers(&visit).await, |minor: i64| Amount::new(row.amount.currency, minor));
    let payees = story.payees().into_iter().map(|it| {
        let account = Link::account(&visit, &it.account);
        (account, amount(it.asked_minor), amount(it.paid_minor), amount(it.given_back_minor))
    });
    let is_at_rest = state.status.has_ended() || state.waits_for_a_person() || state.current_step.rests();
    Ok(html(&Page {
        visit: &visit,
        is_moving: !is_at_rest || state.reversing_minor > 0,
        notices: notices.iter().map(|notice| show::sentence(&notice.to_string())).collect(),
        advice: advice(state, &offers),
        actions: offers.verbs.iter().map(|verb| action(*verb, state)).collect(),
        steps: steps::of(&story),
        payees: payees.collect(),
        reversals: TransferRow::all(&visit, story.reversals.clone()),
        timeline: story.timeline().into_iter().map(|moment| (moment.at, tell(&moment.what, state))).collect(),
        facts: facts(&visit, &row),
        row,
    }))
}

fn advice(state: &State, offers: &Offers) -> &'static str {
    match Next::of(state) {
        _ if offers.needs_another == Some(Involvement::SentItsBatch) => {
            "You sent or resumed its batch, so somebody else must decide it."
        }
        _ if offers.needs_another.is_some() => {
            "You sent it, so somebody else must decide it. That way no one person can both send and release money."
        }
        Next::ApproveOrCancel if !offers.verbs.contains(&Verb::Approve) => "Your key may not approve it.",
        Next::MaySendAnew => "To try again, it must be sent under a new id.",
        Next::Acknowledge => {
            "Do not send it again. Make it good with the bank and the customer, then acknowledge it."
        }
        Next::Resolve => "Ask the bank whether it paid, and record its answer.",
        Next::MendAndRetry => "A ledger needs mending. The refund then ends by itself.",
        Next::Wait | Next::WaitOrCancel => "It goes on by itself. Do not send it again under another id.",
        _ => "",
    }
}

fn action(verb: Verb, state: &State) -> (Link, &'static str) {
    let is_review = Next::of(state) == Next::ApproveOrCancel && matches!(verb, Verb::Approve | Verb::Cancel);
    // A reversal's id is in the address of its question, so asking that again finds the same reversal.
    let reference = if verb == Verb::Reverse { new_id().to_string() } else { String::new() };
    let fields = [("id", &*state.request.key()), ("verb", &verb.to_string()), ("reference", &reference)];
    let (to, wording) =
        (address(if is_review { "reviews/decide" } else { "decide" }, fields), Wording::of(verb));
    let is_usual = matches!(verb, Verb::Approve | Verb::Capture);
    (Link::new(format!("{}…", wording.label), to), if is_usual { "primary" } else { wording.style })
}

fn facts(visit: &Visit, row: &TransferRow) -> Vec<(String, Link)> {
    let (state, request) = (&row.state, &row.state.request);
    let history = |id: &String| Link::new("Open in Temporal", visit.service().settings.temporal.link(id));
    let reverses = |id| Link::to("transfer", &format!("{}:{id}", request.ledger()));
    let facts = [
        ("Reverses", request.reverses.as_ref().map(reverses)),
        ("From", Some(row.from.clone())),
        ("To", Some(row.to.clone())),
        ("Memo", request.memo.as_ref().map(Link::text)),
        ("Label", request.idempotency_key.as_ref().map(|_| Link::text(&request.transaction_id))),
        ("Sent by", Some(Link::text(&row.sender))),
        ("Sent", state.created_at.map(|at| Link::text(show::time(at)))),
        ("Bank’s reference", state.bank_reference.as_ref().map(Link::text)),
        ("History", state.workflow_id.as_ref().map(history)),
    ];
    let metadata = request.metadata.iter().map(|(key, value)| {
        (
            format!("Metadata: {key}"),
            Link::new(value, address("transfers", [("meta", &*format!("{key}={value}"))])),
        )
    });
    let metadata = metadata.filter(|(_, link)| !link.text.is_empty());
    facts.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).chain(metadata).collect()
}

fn tell(what: &Happening, state: &State) -> String {
    let (source, target) = (&state.request.source_account_id, &state.request.target_account_id);
    let amount = |minor: i64| Amount::new(state.request.amount.currency(), minor);
    let shares = state.shares();
    match what {
        Happening::Debited => format!("{} left {source}", Amount::from(state.request.amount)),
        Happening::Decided(decision) => tell_of_decision(decision),
        Happening::Paid if shares.splits.is_empty() => {
            format!("{} reached {target}", amount(shares.amount_minor))
        }
        Happening::Paid => format!("{} reached the payees", amount(shares.amount_minor)),
        Happening::Refunded => format!("{} went back to {source}", amount(shares.amount_minor)),
        Happening::Refused => "Refused, and nothing moved".into(),
        Happening::Reversed { shares, .. } => {
            format!("{} went back to {source}", amount(shares.amount_minor))
        }
        Happening::ReversalFailed { reason, .. } => {
            format!("A reversal moved nothing. {}", show::words(reason))
        }
        Happening::Returned => format!("The bank’s return reached {source}"),
        Happening::HoldWillExpire => "The hold will expire".into(),
        Happening::DelayWillEnd => "The delay will end".into(),
    }
}

fn tell_of_decision(Decision { action, by, is_verified, why, .. }: &Decision) -> String {
    let what = match action {
        Action::Cancel => "Cancelled".into(),
        Action::Capture => "Captured".into(),
        Action::Approve => "Approved".into(),
        Action::Retry => "Tried again".into(),
        Action::Expire => "Time ran out".into(),
        Action::Send { .. } => "Sent to the bank".into(),
        Action::Reverse { .. } => "Reversal started".into(),
        Action::Acknowledge => "Acknowledged".into(),
        other => show::words(other),
    };
    let is_by_a_program = &**by == "remit" || matches!(action, Action::Fraud(_) | Action::Payout { .. });
    let by = if is_by_a_program { String::new() } else { format!(" by {}", show::person(by, *is_verified)) };
    format!("{what}{by}{}{why}", if why.is_empty() { "" } else { ": " })
}
