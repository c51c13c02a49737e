//! `remit cancel`, `capture`, `approve`, `retry`, `resolve` and `acknowledge`.

use remit_domain::Action;
use remit_service::{Decided, Effect};

use crate::{arguments::Signature, context::Context, dry_run, exit::Exit, status};

#[derive(clap::Args)]
pub struct Arguments {
    /// The transfer, as t1 or as alpha:t1
    pub id: String,
    #[command(flatten)]
    pub signature: Signature,
    /// Say what would happen, and write nothing
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("outcome").required(true)))]
pub struct Resolve {
    /// The bank paid it: complete the transfer
    #[arg(long, group = "outcome")]
    paid: bool,
    /// The bank did not pay it and never will: refund
    #[arg(long, group = "outcome")]
    not_paid: bool,
    /// The bank's reference for its answer
    #[arg(long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    reference: String,
    #[command(flatten)]
    pub arguments: Arguments,
}

impl Resolve {
    pub fn action(&self) -> Action {
        Action::Resolve { paid: self.paid, reference: self.reference.as_str().into() }
    }
}

pub async fn run(context: &Context, action: Action, arguments: Arguments) -> anyhow::Result<Exit> {
    let (caller, why) = (arguments.signature.caller(), arguments.signature.why());
    if arguments.dry_run {
        return dry_run::decision(context, &caller, &arguments.id, action).await;
    }
    let is_cancel = action == Action::Cancel;
    let Decided { state, effect } =
        context.heed(context.service.decide(&caller, &arguments.id, action, why).await?);
    status::show_briefly(context, &state)?;
    match effect {
        Effect::Done if is_cancel => say!("Cancelled."),
        Effect::Pending if is_cancel => {
            say!("Not certain yet: the cancel is under way, and the target may have been paid first.")
        }
        Effect::StoppedAlready => say!("It had stopped already."),
        Effect::TooLate => say!("Too late: the target had been paid."),
        Effect::Contradicts => say!(
            "That contradicts the outcome already booked. It is stored, and `remit reconcile` names it as a break."
        ),
        Effect::Done | Effect::Pending | Effect::NotPaid => {}
    }
    Ok(effect.into())
}
