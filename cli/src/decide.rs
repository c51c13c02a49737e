//! `remit cancel`, `capture`, `approve`, `retry`, `resolve`, `acknowledge` and `return`.

use remit_domain::{Action, Part, Split};
use remit_service::{Decided, Effect, Order};

use crate::{arguments::Signature, context::Context, dry_run, exit::Exit, status};

#[derive(clap::Args)]
pub struct Arguments {
    /// The transfer, as t1 or as alpha:t1
    #[arg(value_name = "ID")]
    pub transfer: String,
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

/// How much a capture or a reversal is for.
#[derive(clap::Args)]
pub struct Amounts {
    /// The total, in major units [default: all of it]
    #[arg(long, allow_negative_numbers = true)]
    amount: Option<String>,
    /// A split's part of that total, such as alpha:fees=8.00. The target's is the rest
    #[arg(long = "split", value_name = "ACCOUNT=AMOUNT")]
    splits: Vec<String>,
}

#[derive(clap::Args)]
pub struct Capture {
    #[command(flatten)]
    arguments: Arguments,
    #[command(flatten)]
    amounts: Amounts,
}

#[derive(clap::Args)]
pub struct Return {
    #[command(flatten)]
    pub arguments: Arguments,
    /// The bank's reference for the return
    #[arg(long, value_name = "TEXT")]
    pub reference: String,
}

impl Amounts {
    pub async fn part(&self, context: &Context, transfer: &str) -> anyhow::Result<Option<Part>> {
        if self.amount.is_none() && self.splits.is_empty() {
            return Ok(None);
        }
        let currency = context.service.currency_of(&context.caller, transfer).await?;
        let amount_minor = self.amount.as_deref().map(|text| currency.parse_minor(text)).transpose()?;
        let splits =
            self.splits.iter().map(|text| Split::parse(text, currency)).collect::<Result<Vec<_>, _>>()?;
        Ok(Some(Part { amount_minor, splits: Some(splits).filter(|splits| !splits.is_empty()) }))
    }
}

impl Resolve {
    pub fn action(&self) -> Action {
        Action::Resolve { paid: self.paid, reference: self.reference.as_str().into() }
    }
}

pub async fn capture(context: &Context, Capture { arguments, amounts }: Capture) -> anyhow::Result<Exit> {
    let part = amounts.part(context, &arguments.transfer).await?;
    decide(context, Action::Capture, part, arguments).await
}

pub async fn run(context: &Context, action: Action, arguments: Arguments) -> anyhow::Result<Exit> {
    decide(context, action, None, arguments).await
}

async fn decide(
    context: &Context,
    action: Action,
    part: Option<Part>,
    arguments: Arguments,
) -> anyhow::Result<Exit> {
    let (caller, order) =
        (arguments.signature.caller(), Order { part, ..Order::new(action, arguments.signature.why()) });
    if arguments.dry_run {
        return dry_run::decision(context, &caller, &arguments.transfer, order).await;
    }
    let is_cancel = order.action == Action::Cancel;
    let Decided { state, effect } =
        context.heed(context.service.decide(&caller, &arguments.transfer, order).await?);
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
        Effect::Done | Effect::Pending | Effect::NotPaid | Effect::NotReversed(_) => {}
    }
    Ok(effect.into())
}
