//! `remit status`

use chrono::Utc;
use remit_domain::{Action, Decision, Request, Shares, State};
use remit_service::{Happening, Next, Payee, Story};

use crate::{
    context::Context,
    exit::Exit,
    output::{self, headline, time},
};

pub async fn run(context: &Context, id: &str) -> anyhow::Result<Exit> {
    let story = context.heed(context.service.transfer(&context.caller, id).await?);
    context.output.one(&story, describe(context, &story))?;
    Ok(Exit::DONE)
}

/// The state, and for one with no ending what to do next.
pub fn show_briefly(context: &Context, state: &State) -> std::io::Result<()> {
    context.output.state(state)?;
    if !state.status.has_ended() {
        say!("Next: {}", next_action(state));
    }
    Ok(())
}

fn describe(context: &Context, story: &Story) -> String {
    let state = &story.state;
    let mut lines = vec![headline(state), String::new()];
    lines.push(match &state.request.reverses {
        Some(original) => format!("Reversal   {} of {original}", state.request.amount),
        None => format!("Transfer   {}", state.request),
    });
    if !state.request.splits.is_empty() && state.request.reverses.is_none() {
        for (place, payee) in story.payees().iter().enumerate() {
            lines.push(format!(
                "{:11}{}",
                if place == 0 { "Payees" } else { "" },
                tell_of_payee(payee, story)
            ));
        }
    }
    lines.extend(state.request.memo.as_ref().map(|memo| format!("Memo       {memo}")));
    if !state.request.metadata.is_empty() {
        lines.push(format!("Metadata   {}", state.request.metadata));
    }
    let proof = if state.sender_verified { "with its key" } else { "not verified" };
    lines.extend(state.sent_by.as_ref().map(|name| format!("Sent by    {name} ({proof})")));
    lines.extend(state.bank_reference.as_ref().map(|reference| format!("Reference  {reference}")));
    if let Some(review) = &state.review {
        let age =
            std::time::Duration::from_secs((Utc::now() - review.since).num_seconds().max(0).unsigned_abs());
        let overdue = if review.deadline < Utc::now() { " (overdue)" } else { "" };
        lines.push(format!("Review     {}: {}", review.reason, review.detail));
        let (age, deadline) = (humantime::format_duration(age), time(review.deadline));
        lines
            .push(format!("           open for {age}, owner {}, deadline {deadline}{overdue}", review.owner));
    }
    lines.push(format!("Next       {}", next_action(state)));
    lines.extend(state.workflow_id.as_ref().map(|id| format!("History    {}", context.link(id))));
    lines.push(String::new());
    for moment in story.timeline() {
        lines.push(format!("{}  {}", time(moment.at), tell(&moment.what, state)));
    }
    lines.join("\n").trim_end().into()
}

fn tell_of_payee(
    Payee { account, asked_minor, paid_minor, given_back_minor }: &Payee,
    story: &Story,
) -> String {
    let [asked, paid, back, kept] =
        [*asked_minor, *paid_minor, *given_back_minor, paid_minor - given_back_minor]
            .map(|minor| story.state.request.amount.currency().format_minor(minor));
    let held = if paid == asked { String::new() } else { format!(" of the {asked} held") };
    match story.paid_at {
        None => format!("{account} for {asked}"),
        Some(_) if *given_back_minor == 0 => format!("{account} got {paid}{held}"),
        Some(_) => format!("{account} got {paid}{held}, gave back {back} and keeps {kept}"),
    }
}

fn tell(what: &Happening, state: &State) -> String {
    let Request { source_account_id: source, target_account_id: target, amount, .. } = &state.request;
    let currency = amount.currency();
    match what {
        Happening::Debited => format!("debited {source}"),
        Happening::Decided(Decision { action, by, why, part, .. }) => {
            let what = match (action, part) {
                (Action::Capture, Some(_)) => format!(" {}", state.shares().describe(currency)),
                (Action::Reverse { token }, Some(part)) => {
                    let shares = Shares {
                        amount_minor: part.amount_minor.unwrap_or_default(),
                        splits: part.splits.clone().unwrap_or_default(),
                    };
                    format!(" {} as {token}", shares.describe(currency))
                }
                (Action::Return { reference }, _) => format!(" {reference}"),
                _ => String::new(),
            };
            format!("{action}{what}, by {by}{}{why}", if why.is_empty() { "" } else { ": " })
        }
        Happening::Paid if state.shares().splits.is_empty() => format!("paid {target}"),
        Happening::Paid => format!("paid {target} and the splits"),
        Happening::Refunded => format!("refunded {source}"),
        Happening::Refused => "refused".into(),
        Happening::Reversed { id, shares } => {
            format!("{id} gave {} back to {source}", output::money(currency, shares.amount_minor))
        }
        Happening::ReversalFailed { id, reason } => format!("{id} moved nothing: {reason}"),
        Happening::Returned => format!("the bank's return was credited to {source}"),
        Happening::HoldWillExpire => "the hold will expire".into(),
        Happening::DelayWillEnd => "the delay will end".into(),
    }
}

fn next_action(state: &State) -> String {
    let id = output::name(&state.request);
    match Next::of(state) {
        Next::Nothing => "nothing".into(),
        Next::MayReverse if state.reversed_minor > 0 => {
            format!("nothing; `remit reverse {id}` would undo the rest")
        }
        Next::MayReverse => format!("nothing; `remit reverse {id}` would undo it"),
        Next::MaySendAnew => "nothing; to try again, send it under a new id".into(),
        Next::Acknowledge => format!(
            "do not send it again; make it good with the bank and the customer, then `remit acknowledge {id}`"
        ),
        Next::Resolve => {
            format!("ask the bank, then `remit resolve {id} --paid` or `--not-paid`, with its --reference")
        }
        Next::MendAndRetry => {
            format!("mend the ledger; it then ends by itself, or at once with `remit retry {id}`")
        }
        Next::ApproveOrCancel => {
            format!("`remit approve {id}` lets it go on, and `remit cancel {id}` refunds it")
        }
        Next::CaptureOrCancel => {
            format!("`remit capture {id}` completes it, and `remit cancel {id}` refunds it")
        }
        Next::Wait => format!("wait, and see `remit status {id}`"),
        Next::WaitOrCancel => format!(
            "wait and see `remit status {id}`, or stop it with `remit cancel {id}`; do not send it under another id"
        ),
    }
}
