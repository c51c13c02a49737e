//! The events that have not been delivered.

use remit_domain::LedgerName;

use crate::{Caller, Cursor, Page, Permission, Result, Service, Undelivered, page};

impl Service {
    /// In order of ledger, oldest first.
    pub async fn events(
        &self,
        caller: &Caller,
        after: Option<&Cursor>,
        limit: u32,
    ) -> Result<Page<Undelivered>> {
        caller.require(Permission::Read)?;
        self.undelivered(after, limit, false).await
    }

    /// The same, and makes the page's events due now.
    pub async fn resend_events(
        &self,
        caller: &Caller,
        after: Option<&Cursor>,
        limit: u32,
    ) -> Result<Page<Undelivered>> {
        caller.require(Permission::Operate)?;
        self.undelivered(after, limit, true).await
    }

    /// Has the ledgers write no more events, until a worker with a webhook starts. Those that are written stay.
    pub async fn stop_events(&self, caller: &Caller) -> Result<()> {
        caller.require(Permission::Operate)?;
        for ledger in self.ledgers()?.iter() {
            ledger.stop_events().await?;
        }
        Ok(())
    }

    async fn undelivered(
        &self,
        after: Option<&Cursor>,
        limit: u32,
        resends: bool,
    ) -> Result<Page<Undelivered>> {
        let after: Option<(LedgerName, i64)> = page::place(after, limit)?;
        let mut rows = Vec::new();
        for ledger in self.ledgers()?.iter() {
            let (name, room) = (ledger.name(), limit as usize + 1 - rows.len());
            let number = match &after {
                _ if room == 0 => break,
                Some((first, _)) if name < first => continue,
                Some((first, number)) if name == first => *number,
                _ => 0,
            };
            let events = ledger.undelivered_events(number, room as u32).await?;
            if resends {
                let numbers: Vec<_> = events.iter().take(room - 1).map(|event| event.number).collect();
                ledger.resend_events(&numbers).await?;
            }
            rows.extend(events.into_iter().map(|event| (name, event)));
        }
        let Page { data, next } = Page::of(rows, limit, |(name, event)| (*name, event.number));
        Ok(Page { data: data.into_iter().map(|(_, event)| event).collect(), next })
    }
}
