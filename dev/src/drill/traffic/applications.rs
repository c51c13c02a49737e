//! Applications that call the HTTP API, with decisions that race each other and the steps.

use anyhow::Result;
use fastrand::Rng;
use serde_json::{Value, json};
use tokio::join;

use super::{Traffic, exit_code, pause};
use crate::drill::{
    record::Told,
    terms::{Terms, bank_account},
};

impl Traffic<'_> {
    pub(super) async fn call_api(&self, application: u32, mut rng: Rng) -> Result<()> {
        let mut payouts = Vec::new();
        for number in self.rounds() {
            let (kind, mut terms) =
                (rng.u8(..16), Terms::random(format!("a{application}-{number}"), &mut rng));
            if kind < 2 {
                terms.target = bank_account(&mut rng);
            }
            let terms = &terms.split(&mut rng);
            let mut request = terms.request();
            request["workflow"] = (rng.u8(..100) == 0).into();
            match kind {
                0 => {
                    self.transfer(terms, &request).await;
                    payouts.push(terms.clone());
                    // Under load, the newest is seldom paid yet.
                    self.send_back(&payouts[rng.usize(..payouts.len())]).await?;
                }
                1 | 2 => {
                    _ = join!(self.transfer(terms, &request), self.decide(terms, "cancel", rng.u64(..200)))
                }
                3 => _ = join!(self.transfer(terms, &request), self.transfer(terms, &request)),
                4 => self.hold(terms, request, &mut rng).await,
                5 => {
                    self.transfer(terms, &request).await;
                    join!(self.decide(terms, "reverse", 0), self.decide(terms, "reverse", rng.u64(..20)));
                }
                6 => {
                    self.transfer(terms, &request).await;
                    self.reverse_parts(terms, &mut rng).await;
                }
                _ => self.transfer(terms, &request).await,
            }
            pause(20).await;
        }
        Ok(())
    }

    async fn transfer(&self, terms: &Terms, request: &Value) {
        if let Some(reply) = self.post(&self.shop, "/v1/transfers", request).await {
            self.record().answer(terms, "transfer", exit_code(&reply), reply.state());
        }
    }

    async fn decide(&self, terms: &Terms, verb: &str, pause_ms: u64) {
        pause(pause_ms).await;
        if let Some(reply) = self.post(&self.shop, &terms.path(verb), &json!({})).await {
            self.record().answer(terms, verb, exit_code(&reply), reply.state());
        }
    }

    /// Two captures of different amounts race each other, a cancel, and sometimes the expiry.
    async fn hold(&self, terms: &Terms, mut request: Value, rng: &mut Rng) {
        request["hold_seconds"] = 1.into();
        self.transfer(terms, &request).await;
        let capture = async |part: &Terms| {
            self.record().will_capture(part);
            let Some(reply) = self.post(&self.shop, &terms.path("capture"), &part.amounts()).await else {
                return;
            };
            let mut record = self.record();
            record.state(reply.state());
            record
                .answers
                .extend((reply.status == 200).then(|| (terms.clone(), Told::Captured(part.shares()))));
        };
        pause(if rng.u8(..4) == 0 { rng.u64(900..1100) } else { 0 }).await;
        let part = terms.part(rng);
        join!(capture(&part), capture(terms), self.decide(terms, "cancel", rng.u64(..40)));
        self.reverse_parts(&part, rng).await;
    }

    /// Any two of these parts are about all that there is, and one is sent twice.
    async fn reverse_parts(&self, terms: &Terms, rng: &mut Rng) {
        let reverse = async |suffix: &str, part: &Terms| {
            let (id, mut body) = (format!("{}-{suffix}", terms.id), part.amounts());
            body["id"] = id.clone().into();
            let taken = match self.post(&self.shop, &terms.path("reverse"), &body).await {
                Some(reply) if reply.status == 200 => Some(part.shares()),
                // One that is refused for its amounts leaves its id unused, so its twin may yet be taken.
                Some(reply) if reply.status == 422 && reply.body["state"]["reversal_failure"].is_string() => {
                    None
                }
                _ => return,
            };
            self.record().answers.push((terms.clone(), Told::PartReversed(id, taken)));
        };
        let (first, second) = (terms.part(rng).part(rng), terms.part(rng).part(rng));
        if first.shares().values().chain(second.shares().values()).all(|minor| *minor > 0) {
            join!(reverse("r1", &first), reverse("r2", &second), reverse("r1", &first));
        }
    }

    /// The bank returns the payout if it has paid it, and two people book that.
    async fn send_back(&self, terms: &Terms) -> Result<()> {
        let path = terms.path("");
        let state =
            self.call(&self.shop, |http| http.request(reqwest::Method::GET, path.trim_end_matches('/')));
        let is_paid = state.await.is_some_and(|reply| reply.body["status"] == "COMPLETED");
        if !is_paid || !self.outside.books().send_back(&terms.id) {
            return Ok(());
        }
        let book = async |reference: &str| {
            let body = json!({"reference": reference});
            let reply = self.insist(&self.shop, |http| http.posting(&terms.path("return"), &body)).await?;
            self.record().answer(terms, "return", exit_code(&reply), reply.state());
            anyhow::Ok(())
        };
        tokio::try_join!(book("R01"), book("R02")).map(drop)
    }
}
