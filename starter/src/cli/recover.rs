//! `remit recover`

use remit_domain::{State, Transfer};
use remit_ledger::Filter;
use remit_starter::Pack;
use serde_json::json;

use crate::{context::Context, exit::Exit, list};

const PAGE_ROWS: u32 = 1000;

#[derive(clap::Args)]
pub struct Arguments {
    /// List the transfers that would be run, and write nothing
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(context: &Context, arguments: Arguments) -> anyhow::Result<Exit> {
    let filter = Filter { statuses: list::OPEN.into(), ..Filter::default() };
    let (mut ended, mut waiting, mut unfinished, mut outage) = (0, 0, 0, None);
    // Ledger by ledger, so that one that is down does not keep the others' transfers from running.
    for ledger in context.ledgers()?.iter() {
        let mut after: Option<Transfer> = None;
        loop {
            let page = ledger.list(&filter, after.as_ref(), PAGE_ROWS).await.unwrap_or_else(|error| {
                outage = Some(error);
                Vec::new()
            });
            let mut pack = Pack::default();
            for row in &page {
                if !pack.is_full() {
                    pack.push(row.request.clone());
                    after = Some(row.clone());
                }
            }
            let mut states: Vec<State> =
                page.into_iter().take(pack.requests().len()).map(Into::into).collect();
            if states.is_empty() {
                break;
            }
            if !arguments.dry_run {
                let answers = context.client().await?.start_batch(None, pack).await?.states().await;
                for (state, answer) in states.iter_mut().zip(answers) {
                    // Where the batch has not answered, the row as it was read stands.
                    if let Some(newer) = Some(answer?).filter(State::has_row) {
                        *state = newer;
                    }
                }
            }
            for state in states {
                context.output.state(&state)?;
                match state.status.has_ended() {
                    true => ended += 1,
                    false if state.current_step.waits() => waiting += 1,
                    false => unfinished += 1,
                }
            }
        }
    }
    let open = ended + waiting + unfinished;
    let summary = json!({"dry_run": arguments.dry_run, "open": open, "ended": ended, "waiting": waiting, "unfinished": unfinished});
    let story = match arguments.dry_run {
        true => format!("Dry run: {open} open transfers would be run again."),
        false => format!(
            "Ran {open} open transfers: {ended} ended, {waiting} wait at a gate or a bank, {unfinished} could not go on."
        ),
    };
    context.output.one(&summary, story)?;
    match outage {
        Some(error) => Err(error.into()),
        None if unfinished == 0 || arguments.dry_run => Ok(Exit::Done),
        None => {
            if !context.client().await?.has_worker().await {
                context.say_no_worker();
            }
            Ok(Exit::Pending)
        }
    }
}
