//! Opening accounts from a file. An opening balance is a funding whose id comes from the account alone,
//! so no file, however it is edited or repeated, funds an account twice.

use std::collections::BTreeMap;

use remit_domain::{Actor, LedgerName};
use remit_files::{Faults, Input, Outline, read_openings};
use remit_ledger::Opening;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    Caller, Error, Permission, Result, Service,
    identity::{FirstLines, digest_id},
    spool::{Spool, Spooled},
    totals::Totals,
};

const CHUNK_ROWS: usize = 5000;

#[derive(Debug, Serialize, ToSchema)]
pub struct ImportSummary {
    pub dry_run: bool,
    pub accounts: u64,
    pub opened: u64,
    pub funded: u64,
    pub totals_minor: Totals,
    /// The columns that were not used, and the lines that were skipped, rounded or checked as totals.
    #[schema(value_type = Object)]
    pub file: Outline,
}

impl Service {
    pub async fn import(
        &self,
        caller: &Caller,
        file: Input<'_>,
        options: &remit_files::Options,
        dry_run: bool,
    ) -> Result<ImportSummary> {
        caller.require(Permission::Fund)?;
        self.ledgers()?;
        let (mut spool, mut seen, mut totals) = (Spool::new()?, FirstLines::default(), Totals::default());
        let outline = read_openings(file, options, |line, opening| {
            self.ledger_of(&opening.account)?;
            seen.claim("account", &opening.account, line)?;
            totals.add(opening.currency, opening.balance_minor);
            let remit_files::Opening { account, currency, balance_minor } = opening;
            let funding_id = digest_id("opening", &account);
            spool.push(&(line, Opening { account, currency, balance_minor, funding_id }));
            Ok(())
        })?;
        let spool = spool.finish()?;

        let (.., faults) = in_chunks(self, &spool, None).await?;
        faults.into_result(file)?;

        let (opened, funded, faults) =
            if dry_run { Default::default() } else { in_chunks(self, &spool, Some(&caller.actor())).await? };
        faults.into_result(file).map_err(|late| Error::PartlyImported {
            opened,
            funded,
            faults: late.faults,
        })?;
        Ok(ImportSummary {
            dry_run,
            accounts: outline.rows,
            opened,
            funded,
            totals_minor: totals,
            file: outline,
        })
    }
}

/// Gives each ledger its rows, some thousands at a time. Returns how many accounts were opened and
/// funded, and the refusals. With nobody to do it `by`, it only rehearses.
async fn in_chunks(service: &Service, spool: &Spooled, by: Option<&Actor>) -> Result<(u64, u64, Faults)> {
    let (mut rows, mut opened, mut funded, mut faults) =
        (spool.rows::<(u64, Opening)>().peekable(), 0, 0, Faults::default());
    while rows.peek().is_some() {
        let mut chunks: BTreeMap<LedgerName, (Vec<u64>, Vec<Opening>)> = BTreeMap::new();
        for row in rows.by_ref().take(CHUNK_ROWS) {
            let row = row?;
            chunks.entry(row.1.account.ledger()).or_default().extend([row]);
        }
        for (name, (lines, openings)) in chunks {
            let ledger = service.known_ledgers.get(&name)?;
            let imported = match by {
                Some(by) => ledger.import(&openings, by).await?,
                None => ledger.rehearse_import(&openings).await?,
            };
            (opened, funded) = (opened + imported.opened, funded + imported.funded);
            for (line, refusal) in lines.into_iter().zip(imported.refusals) {
                refusal.into_iter().for_each(|why| faults.add(line, why));
            }
        }
    }
    Ok((opened, funded, faults))
}
