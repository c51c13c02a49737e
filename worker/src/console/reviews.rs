//! The transfers that wait for a person, and deciding one or many.

use askama::Template;
use futures::future::join_all;
use remit_domain::{Action, Invalid, Note};
use remit_service::{
    Decided, Effect, Involvement, Next, Offers, Order, Prospect, Queue, Shown, Totals, Verb,
};

use super::{
    Fields, PAGE_ROWS, Posted, Reply, Visit, WAIT,
    fields::address,
    reply::{go_on, html},
    show::{self, Pages, Tone, TransferRow},
};

const LIST: &str = "/console/reviews";

#[derive(Template)]
#[template(path = "reviews.html")]
struct List<'a> {
    visit: &'a Visit,
    rows: Vec<(TransferRow, Offers)>,
    may_approve: bool,
    may_cancel: bool,
    pages: Pages,
}

#[derive(Template)]
#[template(path = "reviews_decide.html")]
struct Question<'a> {
    visit: &'a Visit,
    verb: Verb,
    what: String,
    total: String,
    rows: Vec<(TransferRow, Offers)>,
    left_out: Vec<String>,
}

pub async fn list(visit: Visit) -> Reply {
    let (service, after) = (visit.service(), visit.query.cursor());
    let page = match visit.query.optional("batch")? {
        Some(batch) => service.flagged_rows(&visit.caller, &batch, after.as_ref(), PAGE_ROWS).await?,
        None => service.queue(&visit.caller, Queue::Reviews, after.as_ref(), PAGE_ROWS).await?,
    };
    let rows = TransferRow::all_with_offers(&visit, page.data).await;
    let [may_approve, may_cancel] = [Verb::Approve, Verb::Cancel]
        .map(|verb| rows.iter().any(|(row, offers)| is_offered(verb, row, offers)));
    Ok(html(&List { visit: &visit, rows, may_approve, may_cancel, pages: Pages::new(&visit, page.next) }))
}

pub async fn ask(visit: Visit) -> Reply {
    let (verb, names) = (verb(&visit.query)?, visit.query.all("id"));
    if names.is_empty() {
        return go_on(LIST, Tone::Warn, "Pick one or more transfers first.");
    }
    let picked =
        TransferRow::all_with_offers(&visit, visit.service().picked(&visit.caller, &names).await?).await;
    let objections = join_all(picked.iter().map(|(row, offers)| objection(&visit, verb, row, offers))).await;
    let rows = picked.into_iter().zip(&objections).filter(|(_, objection)| objection.is_none());
    let rows: Vec<_> = rows.map(|(row, _)| row).collect();
    let left_out: Vec<_> = objections.into_iter().flatten().collect();
    if rows.is_empty() {
        return go_on(LIST, Tone::Plain, left_out.join(" "));
    }
    let mut totals = Totals::default();
    rows.iter().for_each(|(row, _)| totals.add(row.amount.currency, row.state.shares().amount_minor));
    let what = format!("{} {}", show::words(verb), show::counted(rows.len(), "transfer"));
    Ok(html(&Question { visit: &visit, verb, what, total: show::totals(&totals), rows, left_out }))
}

pub async fn take(Posted(visit, form): Posted) -> Reply {
    let (approves, names) = (verb(&form)? == Verb::Approve, form.all("id"));
    let shown =
        |(name, since): (&&str, &str)| Some(Shown { transfer: (*name).into(), since: since.parse().ok()? });
    let reviews: Vec<_> = names.iter().zip(form.all("since")).filter_map(shown).collect();
    if reviews.len() != names.len() {
        return Err(Invalid("the form does not say which reviews were shown; open it again".into()).into());
    }
    let answers =
        visit.service().decide_reviews(&visit.caller, &reviews, approves, form.reason()?, WAIT).await?;
    let decided = answers.iter().filter(|answer| answer.is_ok()).count();
    let mut remarks = Vec::new();
    for (name, answer) in names.iter().zip(answers) {
        remarks.extend(match answer {
            Ok(Decided { effect: Effect::Done | Effect::Pending, .. }) => None,
            Ok(Decided { state, .. }) if visit.caller.may_see(&state) => {
                Some(format!("{name}: {}", state.explain()))
            }
            Ok(_) => Some(format!("{name} was not paid.")),
            Err(error) if error.code().exit_and_status().1 >= 500 => {
                Some(format!("{name} may or may not have been decided: {error}."))
            }
            Err(error) => Some(show::sentence(&error.shown_to(&visit.caller).to_string())),
        });
    }
    let tone = if remarks.is_empty() { Tone::Good } else { Tone::Warn };
    let done = format!(
        "{} {}.",
        show::counted(decided, "transfer"),
        if approves { "approved" } else { "cancelled" }
    );
    let to = if let [only] = names[..] { address("transfer", [("id", only)]) } else { LIST.into() };
    go_on(&to, tone, [done].into_iter().chain(remarks).collect::<Vec<_>>().join(" "))
}

fn verb(fields: &Fields) -> Result<Verb, Invalid> {
    match fields.choice("verb")? {
        verb @ (Verb::Approve | Verb::Cancel) => Ok(verb),
        _ => Err(Invalid("a review can only be approved or cancelled here".into())),
    }
}

/// Why a transfer that was picked is left out of the question.
async fn objection(visit: &Visit, verb: Verb, row: &TransferRow, offers: &Offers) -> Option<String> {
    let name = &row.name.text;
    if !is_offered(verb, row, offers) {
        return Some(match (&row.state.review, offers.needs_another) {
            (None, _) => format!("{name} no longer waits for a review."),
            (_, Some(Involvement::SentIt)) => format!("You sent {name}, so somebody else must decide it."),
            (_, Some(Involvement::SentItsBatch)) => {
                format!("You sent or resumed the batch of {name}, so somebody else must decide it.")
            }
            (_, None) => format!("You cannot {verb} {name}."),
        });
    }
    if verb != Verb::Approve {
        return None;
    }
    let approval = Order::new(Action::Approve, Note::default());
    match visit.service().forecast_decision(&visit.caller, name, approval).await.ok()?.prospect {
        Prospect::Refunded(reason, payee) => {
            Some(format!("Approving {name} now would refund it: {}.", reason.explain(&payee)))
        }
        _ => None,
    }
}

fn may_pick(row: &TransferRow, offers: &Offers) -> bool {
    [Verb::Approve, Verb::Cancel].into_iter().any(|verb| is_offered(verb, row, offers))
}

fn is_offered(verb: Verb, row: &TransferRow, offers: &Offers) -> bool {
    Next::of(&row.state) == Next::ApproveOrCancel && offers.verbs.contains(&verb)
}
