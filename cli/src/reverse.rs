//! `remit reverse`

use remit_domain::Action;
use remit_service::{Decided, Effect};

use crate::{context::Context, decide, dry_run, exit::Exit, output};

pub async fn run(context: &Context, arguments: decide::Arguments) -> anyhow::Result<Exit> {
    let (caller, why) = (arguments.signature.caller(), arguments.signature.why());
    if arguments.dry_run {
        return dry_run::decision(context, &caller, &arguments.id, Action::Reverse { token: String::new() })
            .await;
    }
    let reversing = context.service.reverse(&caller, &arguments.id, why).await?;
    say!("{}", context.link(&reversing.workflow_id));
    let Decided { state, effect } = context.heed(reversing.finish().await?);
    context.output.state(&state)?;
    match effect {
        Effect::Pending => {
            say!("The reversal is under way. See `remit status {}`.", output::name(&state.request))
        }
        Effect::NotPaid => say!("Nothing moved. It can be tried again later."),
        _ => {}
    }
    Ok(effect.into())
}
