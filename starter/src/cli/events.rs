//! `remit events`

use crate::{context::Context, exit::Exit, output};

const PAGE_ROWS: u32 = 1000;

#[derive(clap::Args)]
pub struct Arguments {
    /// Have the workers send them now, without waiting out their backoff
    #[arg(long)]
    resend: bool,
}

pub async fn run(context: &Context, arguments: Arguments) -> anyhow::Result<Exit> {
    let mut count = 0;
    for ledger in context.ledgers()?.iter() {
        let mut after = 0;
        loop {
            let events = ledger.undelivered_events(after, PAGE_ROWS).await?;
            let Some(last) = events.last() else { break };
            after = last.number;
            let header = (count == 0).then_some("CREATED\tEVENT\tTYPE\tTRANSFER\tATTEMPTS\tLAST ERROR");
            context.output.table(header, &events, |event| {
                let (created, error) =
                    (output::time(event.created_at), event.last_error.as_deref().unwrap_or_default());
                format!(
                    "{created}\t{}\t{}\t{}\t{}\t{error}",
                    event.id, event.kind, event.transaction_id, event.attempts
                )
            })?;
            if arguments.resend {
                ledger.resend_events(&events.iter().map(|event| event.number).collect::<Vec<_>>()).await?;
            }
            count += events.len();
        }
    }
    match count {
        0 => eprintln!("Every event has been delivered."),
        _ if arguments.resend => eprintln!("{count} events are due now."),
        _ => eprintln!(
            "{count} events are undelivered. The workers keep trying; `remit events --resend` makes that now."
        ),
    }
    Ok(Exit::Done)
}
