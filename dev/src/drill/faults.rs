//! What the drill breaks. Faults come in rounds of up to three at once, and each round is healed
//! before the next.

use std::{collections::BTreeMap, sync::atomic::Ordering::Relaxed, time::Duration};

use anyhow::{Result, ensure};
use fastrand::Rng;
use futures::{StreamExt, TryStreamExt};
use nix::sys::signal::Signal;
use sqlx::{AssertSqlSafe, PgConnection};
use temporalio_client::UntypedWorkflow;
use tokio::time::{sleep, timeout};

use super::{outside::Outside, traffic::ApiPorts};
use crate::{
    clock,
    proxy::{self, Proxy},
    services::Services,
    site::{LEDGERS, Site, Worker},
};

/// Longer than a hold, a short deadline, a payout's claim and a row's rest.
const CLOCK_JUMP_SECONDS: i32 = 40;
const BEGIN_TIME_MAX: Duration = Duration::from_secs(10);

/// A round's faults begin in this order and are healed in the reverse, so that each finds its server up.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Migrate,
    JumpClock,
    LockAccount,
    ReadOnlyLedger,
    TerminateWorkflows,
    ResetWorkflows,
    DelayCalls,
    DropCommitReplies,
    SlowService,
    DropServiceReplies,
    RestartService,
    FreezeWorker,
    KillWorker,
    CrashPostgres,
    RestartTemporal,
    LoseTemporalData,
}

/// Drawn without replacement, so that even a short drill has every kind.
const DECK: [Fault; 20] = {
    use Fault::*;
    [
        Migrate,
        JumpClock,
        LockAccount,
        ReadOnlyLedger,
        TerminateWorkflows,
        ResetWorkflows,
        DelayCalls,
        DropCommitReplies,
        DropCommitReplies,
        SlowService,
        DropServiceReplies,
        DropServiceReplies,
        RestartService,
        FreezeWorker,
        FreezeWorker,
        KillWorker,
        KillWorker,
        CrashPostgres,
        RestartTemporal,
        LoseTemporalData,
    ]
};

pub struct Havoc<'a> {
    pub site: &'a Site,
    pub services: &'a mut Services,
    /// Before each ledger.
    pub proxies: &'a [Proxy],
    pub outside: &'a Outside,
    pub api_ports: &'a ApiPorts,
    pub workers: [Worker; 2],
    pub locks: Vec<PgConnection>,
}

impl Havoc<'_> {
    pub async fn cause(&mut self, count: u32, mut rng: Rng) -> Result<BTreeMap<Fault, u32>> {
        let (mut caused, mut deck, mut left) = (BTreeMap::new(), Vec::new(), count);
        while left > 0 {
            self.publish_ports();
            sleep(Duration::from_millis(rng.u64(300..1500))).await;
            let mut round = Vec::new();
            for _ in 0..rng.u32(1..=3).min(left) {
                if deck.is_empty() {
                    deck.extend(DECK);
                    rng.shuffle(&mut deck);
                }
                round.push((deck.pop().expect("the deck was just filled"), rng.usize(..2)));
            }
            round.sort();
            round.dedup();
            for (fault, which) in &round {
                // One that could not be caused, such as a migration that got no lock, does not count.
                if let Ok(Ok(())) = timeout(BEGIN_TIME_MAX, self.begin(*fault, *which, rng.fork())).await {
                    *caused.entry(*fault).or_default() += 1;
                    left -= 1;
                }
            }
            // Now and then a round outlasts the heartbeat timeout, so that attempts overlap.
            let longest_ms = if rng.u8(..8) == 0 { 7000 } else { 1200 };
            sleep(Duration::from_millis(rng.u64(longest_ms / 4..longest_ms))).await;
            for (fault, which) in round.into_iter().rev() {
                self.heal(fault, which).await?;
            }
            for worker in &mut self.workers {
                ensure!(
                    worker.process.exit_status().is_none(),
                    "a worker died by itself: {}",
                    worker.logged()
                );
            }
        }
        self.publish_ports();
        Ok(caused)
    }

    fn publish_ports(&self) {
        self.api_ports
            .iter()
            .zip(&self.workers)
            .for_each(|(port, worker)| port.store(worker.api_port, Relaxed));
    }

    /// `which` picks one of the two ledgers, workers or outside services.
    async fn begin(&mut self, fault: Fault, which: usize, mut rng: Rng) -> Result<()> {
        let mut delay = |ms| proxy::Fault::Delay(Duration::from_millis(rng.u64(ms)));
        match fault {
            Fault::Migrate => _ = self.sql(which, &additive_migration(&mut rng)).await?,
            Fault::JumpClock => {
                let seconds = if rng.bool() { CLOCK_JUMP_SECONDS } else { -CLOCK_JUMP_SECONDS };
                self.sql(which, &clock::set(seconds)).await?;
            }
            Fault::LockAccount => {
                let lock =
                    self.sql(which, "BEGIN; SELECT FROM remit.accounts WHERE id LIKE '%:0' FOR UPDATE");
                self.locks.push(lock.await?);
            }
            Fault::ReadOnlyLedger => self.set_read_only(which, true).await?,
            Fault::TerminateWorkflows => self.terminate_some(rng).await?,
            Fault::ResetWorkflows => self.reset_some(rng).await?,
            Fault::DelayCalls => self.proxies[which].set(delay(50..500)),
            Fault::DropCommitReplies => self.proxies[which].set(proxy::Fault::DropCommitReplies),
            Fault::SlowService => self.outside.proxies[which].set(delay(500..6000)),
            Fault::DropServiceReplies => self.outside.proxies[which].set(proxy::Fault::DropReplies),
            Fault::RestartService => self.outside.proxies[which].set(proxy::Fault::Down),
            Fault::FreezeWorker => self.workers[which].process.signal(Signal::SIGSTOP),
            Fault::KillWorker => self.workers[which].process.signal(Signal::SIGKILL),
            Fault::CrashPostgres => self.services.postgres[which].crash(),
            Fault::RestartTemporal | Fault::LoseTemporalData => self.services.temporal.crash(),
        }
        Ok(())
    }

    async fn heal(&mut self, fault: Fault, which: usize) -> Result<()> {
        match fault {
            Fault::Migrate | Fault::TerminateWorkflows | Fault::ResetWorkflows => {}
            Fault::JumpClock => _ = self.sql(which, &clock::set(0)).await?,
            Fault::LockAccount => self.locks.clear(),
            Fault::ReadOnlyLedger => self.set_read_only(which, false).await?,
            Fault::DelayCalls | Fault::DropCommitReplies => self.proxies[which].set(proxy::Fault::None),
            Fault::SlowService | Fault::DropServiceReplies | Fault::RestartService => {
                self.outside.proxies[which].set(proxy::Fault::None);
            }
            Fault::FreezeWorker => self.workers[which].process.signal(Signal::SIGCONT),
            Fault::KillWorker => self.workers[which] = self.site.spawn_worker()?,
            Fault::CrashPostgres => self.services.postgres[which].restart().await?,
            Fault::RestartTemporal => self.services.temporal.restart().await?,
            Fault::LoseTemporalData => {
                self.services.temporal.wipe()?;
                self.services.temporal.restart().await?;
            }
        }
        Ok(())
    }

    /// Returns the connection, which holds any lock that was taken.
    async fn sql(&self, which: usize, sql: &str) -> Result<PgConnection> {
        let mut db = self.services.postgres[which].connect(LEDGERS[which]).await?;
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut db).await?;
        Ok(db)
    }

    /// For the sessions that are open, too.
    async fn set_read_only(&self, which: usize, is_read_only: bool) -> Result<()> {
        self.sql(which, &format!("ALTER SYSTEM SET default_transaction_read_only = {is_read_only}")).await?;
        self.sql(which, "SELECT pg_reload_conf()").await.map(drop)
    }

    async fn terminate_some(&self, mut rng: Rng) -> Result<()> {
        let client = self.site.temporal_client().await?;
        for id in rng.choose_multiple(workflows(self.site, RUNNING).await?, 8) {
            // It may have closed by now.
            client.get_workflow_handle::<UntypedWorkflow>(id).terminate(Default::default()).await.ok();
        }
        Ok(())
    }

    /// Runs them again from their start, whether they are running or have just closed.
    async fn reset_some(&self, mut rng: Rng) -> Result<()> {
        let mut is_any_reset = false;
        for id in rng.choose_multiple(workflows(self.site, "").await?, 3) {
            let mut reset = tokio::process::Command::from(self.site.command(&self.services.temporal.program));
            reset.args([
                "workflow",
                "reset",
                "--type=FirstWorkflowTask",
                "--reason=drill",
                "--workflow-id",
                &id,
            ]);
            is_any_reset |= reset.kill_on_drop(true).output().await?.status.success();
        }
        ensure!(is_any_reset, "no workflow could be reset");
        Ok(())
    }
}

/// What a later release's migration would do: a new column, and a schema number that these workers do not know.
fn additive_migration(rng: &mut Rng) -> String {
    let table = ["transfers", "open_transfers", "accounts", "journal", "slots"][rng.usize(..5)];
    format!(
        "SET lock_timeout = '1200ms'; ALTER TABLE remit.{table} ADD later_{} integer NOT NULL DEFAULT 0;
        INSERT INTO remit.migrations (version, description, success, checksum, execution_time)
        SELECT max(version) + 1, 'later', true, '', 0 FROM remit.migrations",
        rng.u32(..)
    )
}

pub const RUNNING: &str = "ExecutionStatus = 'Running'";

/// The ids of the newest that match.
pub async fn workflows(site: &Site, query: &str) -> Result<Vec<String>> {
    let listed = site.temporal_client().await?.list_workflows(query, Default::default());
    Ok(listed.take(200).map_ok(|workflow| workflow.id().to_owned()).try_collect().await?)
}
