//! `remit events`

use crate::{context::Context, exit::Exit, output};

const PAGE_ROWS: u32 = 1000;

#[derive(clap::Args)]
pub struct Arguments {
    /// Have the workers send them now, without waiting out their backoff or the endpoint's pause
    #[arg(long)]
    resend: bool,
    /// Write no more events. Take the webhook out of every worker's settings first
    #[arg(long, conflicts_with = "resend")]
    stop: bool,
}

pub async fn run(context: &Context, arguments: Arguments) -> anyhow::Result<Exit> {
    if arguments.stop {
        context.service.stop_events(&context.caller).await?;
        context.output.one(
            &serde_json::json!({"stopped": true}),
            "Only workers that still have a webhook write events now.",
        )?;
        return Ok(Exit::DONE);
    }
    let (Context { service, caller, .. }, mut count, mut after) = (context, 0, None);
    loop {
        let page = match arguments.resend {
            true => service.resend_events(caller, after.as_ref(), PAGE_ROWS).await?,
            false => service.events(caller, after.as_ref(), PAGE_ROWS).await?,
        };
        let header = (count == 0).then_some("CREATED\tEVENT\tTYPE\tTRANSFER\tATTEMPTS\tLAST ERROR");
        context.output.table(header, &page.data, |event| {
            let (created, error) =
                (output::time(event.created_at), event.last_error.as_deref().unwrap_or_default());
            format!(
                "{created}\t{}\t{}\t{}\t{}\t{error}",
                event.id, event.kind, event.transaction_id, event.attempts
            )
        })?;
        (count, after) = (count + page.data.len(), page.next);
        if after.is_none() {
            break;
        }
    }
    match count {
        0 => say!("Every event has been delivered."),
        _ if arguments.resend => say!("{count} events are due now."),
        _ => say!("{count} events are undelivered. `remit events --resend` has the workers try them now."),
    }
    Ok(Exit::DONE)
}
