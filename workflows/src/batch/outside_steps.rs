//! The fraud checks and payouts of a lane, with a verdict or an outcome for each row.

use std::collections::BTreeSet;

use futures::future::join;
use remit_domain::{Action, Decision, Service, Step};
use temporalio_sdk::workflows::join_all;

use super::{
    lane::Lane,
    queue::Late,
    row::{Row, learn, pick},
};
use crate::calls::{Call, now};

impl Lane<'_> {
    /// Has the rows checked, and carries them on. A row that a late denial stopped is returned
    /// twice, and its later state is last.
    pub async fn check_and_finish(&self, service: Service, mut rows: Vec<Row>) -> Vec<Row> {
        let late = self.ask(Step::CheckFraud, &service, &mut rows, |_| true, "").await;
        let hear = async |Late { row, reply }: Late<'_>| {
            let Some(denial) = reply.await.filter(|verdict| verdict.action.is_denial()) else {
                return Vec::new();
            };
            let mut rows = vec![row.for_late_news()];
            self.store(&mut rows, vec![(0, denial)]).await.ok();
            self.finish_by_target(rows).await
        };
        let (rows, denied) = join(self.finish_by_target(rows), join_all(late.into_iter().map(hear))).await;
        rows.into_iter().chain(denied.into_iter().flatten()).collect()
    }

    /// Sends the payouts, which are all to one rail, and asks once about each that is left unknown.
    pub async fn pay(&self, rows: &mut [Row]) {
        let sender = &self.ctx.uuid4();
        let has_sends = rows.iter().any(|row| row.rides_at(Step::SendPayout));
        self.ask_each_service(Step::SendPayout, rows, |row| row.rides_at(Step::SendPayout), sender).await;
        // Another run may have renewed its claims while these sends took their time.
        let is_anothers = |row: &Row| {
            has_sends
                && row.rides_at(Step::FencePayout)
                && row.progress().sending().is_some_and(|it| it.token != *sender)
        };
        self.decide(pick(rows, is_anothers), Decision::automatic(Action::Expire, "")).await;
        let time = now(self.ctx);
        let asked: BTreeSet<usize> =
            rows.iter().filter(|row| row.is_to_ask_about(sender, time)).map(|row| row.place).collect();
        let is_unknown = |row: &Row| asked.contains(&row.place) && row.step() == Some(Step::FencePayout);
        self.ask_each_service(Step::FencePayout, rows, is_unknown, sender).await;
        self.decide(pick(rows, is_unknown), Decision::payout_unknown()).await;
    }

    /// Rows that were debited under other settings may name another task queue.
    async fn ask_each_service(
        &self,
        step: Step,
        rows: &mut [Row],
        wanted: impl Fn(&Row) -> bool,
        sender: &str,
    ) {
        let services: BTreeSet<Service> =
            rows.iter().filter(|row| wanted(row)).filter_map(Row::service).collect();
        for service in services {
            let is_its = |row: &Row| wanted(row) && row.service().as_ref() == Some(&service);
            self.ask(step, &service, rows, is_its, sender).await;
        }
    }

    /// A step that fails leaves its rows to the next run.
    async fn ask(
        &self,
        step: Step,
        service: &Service,
        rows: &mut [Row],
        wanted: impl Fn(&Row) -> bool,
        sender: &str,
    ) -> Vec<Late<'_>> {
        if service.task_queue.is_some() {
            return self.ask_on_queue(step, service, rows, wanted, sender).await;
        }
        let mut due = pick(rows, wanted);
        let verb = match step {
            Step::CheckFraud => "Check",
            Step::SendPayout => "Pay out",
            _ => "Ask the bank about",
        };
        let call = Call::shared(Call::BY_URL, self.label(verb, due.len()));
        learn(&mut due, |rows| call.by_url(self.ctx, step, self.ids(rows), sender)).await.ok();
        Vec::new()
    }
}
