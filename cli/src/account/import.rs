//! `remit account import`

use std::path::PathBuf;

use remit_service::ImportSummary;

use crate::{arguments::FileFormat, context::Context, exit::Exit};

#[derive(clap::Args)]
pub struct Arguments {
    /// CSV, a workbook or JSON Lines, with the columns account, currency and balance
    file: PathBuf,
    /// Check the file, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    format: FileFormat,
}

pub async fn run(context: &Context, arguments: Arguments) -> anyhow::Result<Exit> {
    let options = arguments.format.options(None, &context.service.settings);
    let summary = context
        .service
        .import(&context.caller, (&arguments.file).into(), &options, arguments.dry_run)
        .await?;
    let ImportSummary { accounts: rows, opened, funded, totals_minor: totals, .. } = &summary;
    summary.file.notes().iter().for_each(|note| say!("{note}"));
    let story = match arguments.dry_run {
        true => format!("Dry run: {rows} accounts with {totals} can be imported."),
        false => format!(
            "{rows} accounts with {totals}: {opened} opened and {funded} funded now, and the rest before."
        ),
    };
    context.output.one(&summary, story)?;
    Ok(Exit::DONE)
}
