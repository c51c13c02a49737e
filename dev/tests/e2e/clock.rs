//! Moving a row's times, so that a test need neither wait for them nor hurry to beat them.

use remit_domain::{Actor, Origin, Policy, Request};

use crate::world::World;

impl World<'_> {
    /// Debits before any workflow has started, so that no short deadline can fence the debit.
    pub async fn debit_ahead(&self, request: &Request, policy: Policy) {
        let origin = Origin { is_direct: false, ..Origin::direct(Actor::claimed("test")) };
        let ledgers = self.open_ledgers(1, policy);
        ledgers.debit(&request.ledger(), std::slice::from_ref(request), &origin).await.unwrap();
    }

    /// Of a short deadline, this leaves only that a person is called soon.
    pub async fn put_off_deadline(&self, id: &str) {
        self.set_time(id, "ready_at", "1 hour").await;
    }

    /// Nothing is told of it, and the row does not fall due.
    pub async fn run_out_hold(&self, id: &str) {
        self.set_time(id, "gates,0,until", "-1 minute").await;
    }

    /// `path` leads into the row's controls. The new revision keeps a step under way from undoing this.
    pub async fn set_time(&self, id: &str, path: &str, from_now: &str) {
        let update = format!(
            "WITH moved AS (UPDATE remit.transfers SET revision = revision + 1,
                controls = jsonb_set(coalesce(controls, '{{}}'), '{{{path}}}', to_jsonb(now() + interval '{from_now}'))
            WHERE id = '{id}' RETURNING id) SELECT count(*) FROM moved"
        );
        assert_eq!(self.number("alpha", &update).await, 1);
    }

    /// Spares a test the minute after which recovery takes an open transfer.
    pub async fn make_overdue(&self) {
        self.sql(
            "alpha",
            "UPDATE remit.open_transfers SET due_at = now() WHERE due_at < now() + interval '1 minute'",
        )
        .await;
    }
}
