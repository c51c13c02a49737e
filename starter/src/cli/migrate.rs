//! `remit migrate`

use serde_json::json;

use crate::{context::Context, exit::Exit};

pub async fn run(context: &Context) -> anyhow::Result<Exit> {
    for ledger in context.ledgers()?.iter() {
        ledger.migrate().await?;
        let name = ledger.name();
        for warning in ledger.check().await? {
            eprintln!("warning: in ledger {name}, {warning}");
        }
        context
            .output
            .one(&json!({"ledger": name, "migrated": true}), format_args!("{name} is up to date."))?;
    }
    Ok(Exit::Done)
}
