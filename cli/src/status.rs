//! `remit status`

use chrono::Utc;
use remit_domain::{Decision, Request, State};
use remit_service::{Happening, Next, Story};

use crate::{
    context::Context,
    exit::Exit,
    output::{self, headline, time},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The transfer, as t1 or as alpha:t1
    id: String,
}

pub async fn run(context: &Context, arguments: Arguments) -> anyhow::Result<Exit> {
    let story = context.heed(context.service.transfer(&context.caller, &arguments.id).await?);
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
    let mut lines = vec![headline(state), String::new(), format!("Transfer   {}", state.request)];
    lines.extend(state.request.memo.as_ref().map(|memo| format!("Memo       {memo}")));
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
    lines.extend(story.workflow_id.as_ref().map(|id| format!("History    {}", context.link(id))));
    lines.push(String::new());
    for moment in story.timeline() {
        lines.push(format!("{}  {}", time(moment.at), tell(&moment.what, &state.request)));
    }
    lines.join("\n").trim_end().into()
}

fn tell(what: &Happening, request: &Request) -> String {
    match what {
        Happening::Debited => format!("debited {}", request.source_account_id),
        Happening::Decided(Decision { action, by, why, .. }) => {
            format!("{action}, by {by}{}{why}", if why.is_empty() { "" } else { ": " })
        }
        Happening::Paid => format!("paid {}", request.target_account_id),
        Happening::Refunded => format!("refunded {}", request.source_account_id),
        Happening::Refused => "refused".into(),
        Happening::ReversalFailed => "the reversal moved nothing".into(),
        Happening::HoldWillExpire => "the hold will expire".into(),
        Happening::DelayWillEnd => "the delay will end".into(),
    }
}

fn next_action(state: &State) -> String {
    let id = output::name(&state.request);
    match Next::of(state) {
        Next::Nothing => "nothing".into(),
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
