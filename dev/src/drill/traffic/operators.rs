//! The people who decide reviews and keep the accounts.

use anyhow::Result;
use fastrand::Rng;
use futures::{StreamExt, stream};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::join;

use super::{SHOP, Traffic, exit_code, pause};
use crate::{
    drill::{
        outside::verdict,
        terms::{ACCOUNTS_EACH, Terms, account},
    },
    http::Http,
};

const REVIEWS_AT_ONCE: usize = 16;

impl Traffic<'_> {
    /// Never returns. A stuck refund or an unknown payout is left alone, since it must end by itself.
    pub async fn review(&self, mut rng: Rng) {
        loop {
            let list =
                |http: &Http| http.request(Method::GET, "/v1/transfers?status=MANUAL_REVIEW&limit=1000");
            let page = self.call(&self.approver, list).await.map(|reply| reply.body).unwrap_or_default();
            let reviews = page["data"].as_array().into_iter().flatten().map(|state| (state, rng.u8(..8)));
            stream::iter(reviews)
                .for_each_concurrent(REVIEWS_AT_ONCE, |(state, lot)| self.judge(state, lot))
                .await;
            pause(500).await;
        }
    }

    async fn judge(&self, state: &Value, lot: u8) {
        let Some(terms) = Terms::of_state(state).filter(|_| state["current_step"] == "review") else {
            return;
        };
        let decide = async |key: &Http, verb: &str| {
            let at_once =
                |http: &Http| http.posting(&terms.path(verb), &json!({})).header("prefer", "wait=0");
            let reply = self.call(key, at_once).await?;
            self.record().answer(&terms, verb, exit_code(&reply), reply.state());
            Some(reply.status)
        };
        let approve = async || {
            self.record().approvals.insert(terms.id.clone());
            decide(&self.approver, "approve").await
        };
        if state["sent_by"] == SHOP && decide(&self.shop, "approve").await == Some(403) {
            self.record().own_approvals_refused += 1;
        }
        match lot {
            0 | 1 if state["review"]["reason"] == "fraud_unavailable" => {
                _ = decide(&self.approver, "retry").await
            }
            // A person who checks it finds what the fraud service would have.
            _ if lot == 0 || verdict(&terms.id) == "deny" => _ = decide(&self.approver, "cancel").await,
            1 => _ = join!(approve(), decide(&self.approver, "cancel")),
            _ => _ = approve().await,
        }
    }

    /// The worst moment for a cancel is when the bank has paid and has not said so.
    pub(super) async fn cancel_at_bank(&self) -> Result<()> {
        let mut unconfirmed = self.outside.unconfirmed.subscribe();
        while let Some(Ok(())) = self.stop.run_until_cancelled(unconfirmed.changed()).await {
            let path = format!("/v1/transfers/{}/cancel", *unconfirmed.borrow_and_update());
            self.call(&self.approver, |http| http.posting(&path, &json!({})).header("prefer", "wait=0"))
                .await;
        }
        Ok(())
    }

    /// Funds about as much as goes to the bank, and withdraws, freezes and changes overdrafts.
    pub(super) async fn keep_accounts(&self, mut rng: Rng) -> Result<()> {
        for number in self.rounds() {
            let account = account(ACCOUNTS_EACH, &mut rng);
            let path = |verb: &str| format!("/v1/accounts/{account}/{verb}");
            let (id, minor) = (format!("f{number}"), rng.i64(1..=i64::from(self.rate) * 200));
            let move_money = async |verb: &str, gain: i64| {
                self.record().fundings.entry(id.clone()).or_insert((account.clone(), gain, false));
                let reply =
                    self.post(&self.shop, &path(verb), &json!({"id": id, "amount_minor": gain.abs()})).await;
                if reply.is_some_and(|reply| reply.status == 200) {
                    self.record().fundings.insert(id.clone(), (account.clone(), gain, true));
                }
            };
            match rng.u8(..16) {
                0 if !account.ends_with(":0") => {
                    for verb in ["freeze", "unfreeze"] {
                        self.insist(&self.shop, |http| http.posting(&path(verb), &json!({}))).await?;
                        pause(100).await;
                    }
                }
                1..4 if account.ends_with(['1', '2']) => {
                    let limit = rng.i64(0..20_000);
                    let highest = limit.max(self.record().overdrafts.get(&account).copied().unwrap_or(0));
                    self.record().overdrafts.insert(account.clone(), highest);
                    self.post(&self.shop, &path("overdraft"), &json!({"amount_minor": limit})).await;
                }
                0..7 => _ = join!(move_money("withdraw", -minor), move_money("withdraw", -minor)),
                _ => _ = join!(move_money("fund", minor), move_money("fund", minor)),
            }
            pause(50).await;
        }
        Ok(())
    }
}
