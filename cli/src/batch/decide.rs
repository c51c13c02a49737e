//! `remit status`, `cancel` and `approve`, which take a transfer or `--batch`.

use std::path::PathBuf;

use remit_domain::{Action, BatchId, State};
use remit_service::{
    Effect,
    batch::{BatchOrder, FLAGGED_IDS_MAX, Unpassed},
};

use super::{confirm, files::Files, follow, show};
use crate::{
    arguments::Signature,
    context::Context,
    decide,
    dry_run::payees,
    exit::Exit,
    output::{money, time},
    status,
};

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Subject {
    /// The transfer, as t1 or as alpha:t1
    #[arg(value_name = "ID")]
    transfer: Option<String>,
    /// A batch, in place of a transfer
    #[arg(long, value_name = "ID")]
    batch: Option<BatchId>,
}

#[derive(clap::Args)]
pub struct Status {
    #[command(flatten)]
    subject: Subject,
    /// Write the batch's report here, and its retry file beside it
    #[arg(long, value_name = "FILE", conflicts_with = "transfer")]
    report: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Deciding {
    #[command(flatten)]
    subject: Subject,
    #[command(flatten)]
    signature: Signature,
    /// Say what would happen, and write nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
pub struct Cancel {
    #[command(flatten)]
    deciding: Deciding,
    /// Where to write the batch's report; the retry file goes beside it [default: ID.report.csv]
    #[arg(long, value_name = "FILE", conflicts_with = "transfer")]
    report: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Approve {
    #[command(flatten)]
    deciding: Deciding,
    /// Show the batch's rows that wait for an approval, and pass those. It does not approve the batch itself
    #[arg(long, conflicts_with = "transfer")]
    flagged: bool,
    /// Do not ask before passing them
    #[arg(long, short, requires = "flagged")]
    yes: bool,
}

impl Deciding {
    async fn on_transfer(self, context: &Context, action: Action) -> anyhow::Result<Exit> {
        let Self { subject, signature, dry_run } = self;
        decide::run(
            context,
            action,
            decide::Arguments { transfer: subject.transfer.unwrap_or_default(), signature, dry_run },
        )
        .await
    }

    async fn rehearse(
        &self,
        context: &Context,
        id: &BatchId,
        order: BatchOrder,
        story: &str,
    ) -> anyhow::Result<Exit> {
        let batch = context.service.check_batch_order(&self.signature.caller(), id, order).await?;
        say!("Dry run: {story}");
        show(context, batch, None).await.map(|_| Exit::DONE)
    }
}

pub async fn status(context: &Context, Status { subject, report }: Status) -> anyhow::Result<Exit> {
    let Some(id) = subject.batch else {
        return status::run(context, &subject.transfer.unwrap_or_default()).await;
    };
    let files = report.map(|path| Files::prepare(Some(path), &id, None)).transpose()?;
    let batch = show(context, context.service.batch(&context.caller, &id).await?, files).await?.batch;
    if !context.output.json {
        crate::output::line("")?;
        for it in &batch.decisions {
            let colon = if it.why.is_empty() { "" } else { ": " };
            crate::output::line(format_args!(
                "{}  {}, by {}{colon}{}",
                time(it.at),
                it.action,
                it.by,
                it.why
            ))?;
        }
    }
    Ok(Exit::DONE)
}

pub async fn cancel(context: &Context, Cancel { deciding, report }: Cancel) -> anyhow::Result<Exit> {
    let Some(id) = &deciding.subject.batch else {
        return deciding.on_transfer(context, Action::Cancel).await;
    };
    if deciding.dry_run {
        let story = "no row that is NOT_SENT would be sent, and the open rows would be refunded unless they are paid first.";
        return deciding.rehearse(context, id, BatchOrder::Cancel, story).await;
    }
    // The stop comes first, so that nothing else can delay it.
    let signature = &deciding.signature;
    let batch =
        context.service.decide_batch(&signature.caller(), id, BatchOrder::Cancel, signature.why()).await?;
    let batch = follow(context, batch, false).await;
    let files = Files::prepare(report, id, None).map_err(|invalid| say!("warning: {invalid}")).ok();
    let effect = show(context, batch, files).await?.effect_of(BatchOrder::Cancel);
    if effect == Effect::TooLate {
        say!("Too late: no row was left to stop.");
    }
    Ok(effect.into())
}

pub async fn approve(context: &Context, Approve { deciding, flagged, yes }: Approve) -> anyhow::Result<Exit> {
    let Some(id) = &deciding.subject.batch else {
        return deciding.on_transfer(context, Action::Approve).await;
    };
    if flagged {
        return approve_flagged(context, id, &deciding, yes).await;
    }
    if deciding.dry_run {
        return deciding.rehearse(context, id, BatchOrder::Approve, "it would be approved.").await;
    }
    let signature = &deciding.signature;
    let batch =
        context.service.decide_batch(&signature.caller(), id, BatchOrder::Approve, signature.why()).await?;
    Ok(show(context, follow(context, batch, false).await, None).await?.effect().into())
}

async fn approve_flagged(
    context: &Context,
    id: &BatchId,
    deciding: &Deciding,
    yes: bool,
) -> anyhow::Result<Exit> {
    let (service, caller) = (&context.service, deciding.signature.caller());
    let (mut names, mut since, mut after) = (Vec::new(), Vec::new(), None);
    loop {
        let page = service.flagged_rows(&caller, id, after.as_ref(), FLAGGED_IDS_MAX as u32).await?;
        context.output.table(names.is_empty().then_some("ID\tTRANSFER\tREASON"), &page.data, flag)?;
        for state in &page.data {
            if let Some(review) = &state.review {
                names.push(state.request.key());
                since.push(review.since);
            }
        }
        after = page.next;
        if after.is_none() {
            break;
        }
    }
    if deciding.dry_run {
        say!("Dry run: {} rows would be approved.", names.len());
        return Ok(Exit::DONE);
    }
    if !names.is_empty() && !yes && !confirm(&format!("Approve these {} rows?", names.len()))? {
        say!("Nothing was approved.");
        return Ok(Exit::NOT_PAID);
    }
    let mut approved = 0;
    for (names, since) in names.chunks(FLAGGED_IDS_MAX).zip(since.chunks(FLAGGED_IDS_MAX)) {
        let passed = service.approve_flagged(&caller, id, names, since, deciding.signature.why()).await?;
        approved += passed.approved;
        passed
            .refused
            .iter()
            .for_each(|Unpassed { id, detail, .. }| say!("{id} was not approved: {detail}."));
    }
    say!("Approved {approved} rows.");
    let batch = follow(context, service.batch(&caller, id).await?, false).await;
    Ok(show(context, batch, None).await?.effect().into())
}

fn flag(state: &State) -> String {
    let why = state.review.as_ref().map(|review| format!("{}: {}", review.reason, review.detail));
    let (request, payees) = (&state.request, payees(state));
    let (amount, source) =
        (money(request.amount.currency(), state.shares().amount_minor), &request.source_account_id);
    format!("{}\t{amount} {source} → {payees}\t{}", request.key(), why.unwrap_or_default())
}
