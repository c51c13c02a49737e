//! `remit migrate`

use crate::{context::Context, exit::Exit};

pub async fn run(context: &Context) -> anyhow::Result<Exit> {
    for name in context.service.ledger_names()? {
        let migrated = context.service.migrate(&context.caller, &name).await?;
        for warning in &migrated.warnings {
            say!("warning: in ledger {name}, {warning}");
        }
        context.output.one(&migrated, format_args!("{name} is up to date."))?;
    }
    Ok(Exit::DONE)
}
