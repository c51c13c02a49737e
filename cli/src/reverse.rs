//! `remit reverse`

use remit_domain::TransferId;
use remit_service::{Decided, Effect, Order};

use crate::{
    context::Context,
    decide::{self, Amounts},
    dry_run,
    exit::Exit,
    output,
};

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    arguments: decide::Arguments,
    /// Names this reversal, so that sending it again never reverses again. An --amount needs one
    #[arg(long = "id", value_name = "ID")]
    reversal_id: Option<TransferId>,
    #[command(flatten)]
    amounts: Amounts,
}

pub async fn run(
    context: &Context,
    Arguments { arguments, reversal_id, amounts }: Arguments,
) -> anyhow::Result<Exit> {
    let part = amounts.part(context, &arguments.transfer).await?;
    let next_try = if reversal_id.is_some() { ", under a new --id" } else { "" };
    let (caller, order) =
        (arguments.signature.caller(), Order::reverse(reversal_id, part, arguments.signature.why())?);
    if arguments.dry_run {
        return dry_run::decision(context, &caller, &arguments.transfer, order).await;
    }
    let reversing = context.service.reverse(&caller, &arguments.transfer, order).await?;
    say!("{}", context.link(&reversing.workflow_id));
    let Decided { state, effect } = context.heed(reversing.finish().await?);
    context.output.state(&state)?;
    match effect {
        Effect::Pending => {
            say!("The reversal is under way. See `remit status {}`.", output::name(&state.request))
        }
        Effect::NotReversed(reason) => {
            say!("Nothing moved ({reason}). It can be tried again later{next_try}.")
        }
        _ => {}
    }
    Ok(effect.into())
}
