//! Batch files, by the CLI and by upload.

use std::time::Duration;

use anyhow::{Result, ensure};
use fastrand::Rng;
use reqwest::Method;
use serde_json::json;
use sqlx::{Connection, PgConnection};
use tokio::time::timeout;

use super::{Traffic, pause};
use crate::{
    drill::{
        STANDSTILL_MAX,
        record::{BatchProgress, Told},
        terms::{Shares, Terms, major},
    },
    eventually,
    http::Http,
    site::Ran,
};

const FILE_INTERVAL_MS: u64 = 3000;
const BEGIN_WAIT_MAX: Duration = Duration::from_secs(20);

impl Traffic<'_> {
    /// Each is paid from two terminals at once, one of which is killed. Each has a sender of its own, so
    /// none needs approval.
    pub(super) async fn pay_files(&self, mut rng: Rng) -> Result<()> {
        for number in self.rounds() {
            let (pace, id) =
                (tokio::time::sleep(Duration::from_millis(FILE_INTERVAL_MS)), format!("b{number}"));
            self.site.write(&format!("{id}.csv"), self.file(&mut rng))?;
            let pay = format!("batch {id}.csv --id {id} --currency USD --yes --allow-repeat --wait 1s");
            let run = async |command: &str| {
                Some(Ran::from(self.site.cli(command).env("REMIT_OPERATOR", &id).output().await.ok()?))
            };
            let doomed = format!("{pay} --report doomed.csv");
            let killed = timeout(Duration::from_millis(rng.u64(..400)), run(&doomed));
            let is_stored = async || run(&pay).await.filter(|ran| ran.code != 1);
            let ran = tokio::join!(eventually("a file to be stored", STANDSTILL_MAX, is_stored), killed).0?;
            ensure!([0, 3, 4].contains(&ran.code), "a sound file was refused: {ran:?}");
            let report = std::fs::read_to_string(self.site.folder.join(format!("{id}.report.csv")));
            self.record_report(&report.unwrap_or_default())?;
            self.stop.run_until_cancelled(pace).await;
        }
        Ok(())
    }

    /// Each is above the limit. Its sender tries to approve it, somebody else does, and then most are
    /// paused or stopped.
    pub(super) async fn upload_files(&self, mut rng: Rng) -> Result<()> {
        for number in self.rounds() {
            let id = format!("u{number}");
            let file =
                format!("{}alpha:1,beta:1,{}\n", self.file(&mut rng), major(self.batch_review_above_minor()));
            let path = format!("/v1/batches?id={id}&currency=USD&allow_repeat=true");
            let stored = self.insist(&self.shop, |http| http.request(Method::POST, &path).body(file.clone()));
            let stored = stored.await?;
            ensure!(stored.status == 202, "a sound file was not stored: {stored:?}");

            let order = async |key: &Http, verb: &str| {
                let body = if verb == "resume" { json!({"allow_repeat": true}) } else { json!({}) };
                self.insist(key, |http| http.posting(&format!("/v1/batches/{id}/{verb}"), &body)).await
            };
            let is_refused = order(&self.shop, "approve").await?.status == 403;
            pause(rng.u64(..1000)).await;
            let progress = self.progress(&id).await?;
            self.record().own_approvals_refused += usize::from(is_refused);
            self.record().before_approval.insert(id.clone(), progress);
            order(&self.approver, "approve").await?;

            pause(rng.u64(..1000)).await;
            match rng.u8(..4) {
                0 => {}
                1 => {
                    order(&self.shop, "pause").await?;
                    pause(rng.u64(..500)).await;
                    order(&self.shop, "resume").await?;
                }
                lot => {
                    // Half of the stops wait for rows to be under way.
                    let has_begun = async || self.progress(&id).await.ok().filter(|it| it.0 > 0 || lot == 2);
                    eventually("a debit", BEGIN_WAIT_MAX, has_begun).await.ok();
                    order(&self.approver, "cancel").await?;
                    let progress = self.progress(&id).await?;
                    self.record().after_stop.insert(id, progress);
                }
            }
            self.stop.run_until_cancelled(pause(FILE_INTERVAL_MS)).await;
        }
        Ok(())
    }

    fn file(&self, rng: &mut Rng) -> String {
        let rows = (0..self.file_rows()).map(|_| Terms::random(String::new(), rng));
        let rows: String =
            rows.map(|row| format!("{},{},{}\n", row.source, row.target, major(row.minor))).collect();
        format!("from,to,amount\n{rows}")
    }

    fn record_report(&self, report: &str) -> Result<()> {
        for cells in report.lines().skip(1).map(|line| line.split(',').collect::<Vec<_>>()) {
            let [id, source, target, status] = [1, 2, 3, 7].map(|place| cells[place].to_owned());
            let terms = Terms {
                id,
                source,
                target,
                minor: cells[4].replace('.', "").parse()?,
                splits: Shares::new(),
            };
            self.record().answers.push((terms, Told::Status(status)));
        }
        Ok(())
    }

    /// From the raw tables, as soon as every ledger can be read.
    pub async fn progress(&self, batch: &str) -> Result<BatchProgress> {
        let read = async || {
            let mut total = (0, 0);
            for url in self.ledger_urls {
                let query = sqlx::query_as(
                    r#"SELECT count(DISTINCT id), count(number) FROM remit.transfers LEFT JOIN remit.decisions
                        ON transfer = id AND (action IN ('approve', 'send') OR detail = '{"fraud": "allow"}')
                    WHERE batch = $1"#,
                );
                let db = &mut PgConnection::connect(url).await.ok()?;
                let (debited, passed): BatchProgress = query.bind(batch).fetch_one(db).await.ok()?;
                total = (total.0 + debited, total.1 + passed);
            }
            Some(total)
        };
        eventually("the ledgers", STANDSTILL_MAX, read).await
    }
}
