//! `remit reverse`

use remit_domain::{Action, Decision, State};
use remit_workflows::Reversal;

use crate::{context::Context, decide, dry_run, exit::Exit, locate, status};

pub async fn run(context: &Context, arguments: decide::Arguments) -> anyhow::Result<Exit> {
    let (by, reason) = (arguments.signature.by(), arguments.signature.why());
    if arguments.dry_run {
        let decision = Decision::new(Action::Reverse { token: String::new() }, by, reason);
        return dry_run::decision(context, &arguments.id, &decision).await;
    }
    let request = locate::row(context, &arguments.id).await?.request;
    let reversal =
        Reversal { ledger: request.ledger(), transaction_id: request.id().clone(), by, reason, token: None };
    let client = context.client().await?;
    eprintln!("{}", context.settings.temporal.link(&reversal.workflow_id()));
    let Some(state) = client.reverse(&reversal).await? else {
        if !client.has_worker().await {
            context.say_no_worker();
        }
        let name = locate::full_name(&request);
        eprintln!("The reversal is under way. See `remit status {name}`.");
        context.output.state(&State::from(locate::row(context, &arguments.id).await?))?;
        return Ok(Exit::Pending);
    };
    status::show_briefly(context, &state)?;
    if state.compensated {
        return Ok(Exit::Done);
    }
    eprintln!("Nothing moved. It can be tried again later.");
    Ok(Exit::NotPaid)
}
