//! What the drill breaks. Faults come in rounds of up to three at once, and each round is healed
//! before the next.

use std::{collections::BTreeMap, sync::atomic::Ordering::Relaxed, time::Duration};

use anyhow::{Result, ensure};
use nix::sys::signal::Signal;
use sqlx::PgConnection;
use temporalio_client::UntypedWorkflow;
use tokio::time::sleep;

use super::{applications::ApiPorts, traffic::running_workflows};
use crate::{
    proxy::{self, Proxy},
    services::Services,
    site::{LEDGERS, Site, Worker},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    KillWorker,
    FreezeWorker,
    CrashPostgres,
    RestartTemporal,
    TerminateWorkflows,
    DelayCalls,
    DropCommitReplies,
    LockAccount,
}

/// Drawn without replacement, so that even a short drill has every kind.
const DECK: [Fault; 12] = {
    use Fault::*;
    [
        KillWorker,
        KillWorker,
        FreezeWorker,
        FreezeWorker,
        CrashPostgres,
        RestartTemporal,
        TerminateWorkflows,
        TerminateWorkflows,
        DelayCalls,
        LockAccount,
        DropCommitReplies,
        DropCommitReplies,
    ]
};

pub struct Havoc<'a> {
    site: &'a Site,
    services: &'a mut Services,
    proxies: &'a [Proxy],
    workers: [Worker; 2],
    api_ports: &'a ApiPorts,
    lock: Option<PgConnection>,
}

impl<'a> Havoc<'a> {
    pub async fn start(
        site: &'a Site,
        services: &'a mut Services,
        proxies: &'a [Proxy],
        api_ports: &'a ApiPorts,
    ) -> Result<Self> {
        let workers = [site.worker().await?, site.worker().await?];
        api_ports.iter().zip(&workers).for_each(|(port, worker)| port.store(worker.api_port, Relaxed));
        Ok(Self { site, services, proxies, workers, api_ports, lock: None })
    }

    pub async fn cause(&mut self, count: u32, mut rng: fastrand::Rng) -> Result<BTreeMap<Fault, u32>> {
        let (mut caused, mut deck, mut left) = (BTreeMap::new(), Vec::new(), count);
        while left > 0 {
            sleep(Duration::from_millis(rng.u64(300..1500))).await;
            let mut round = Vec::new();
            for _ in 0..rng.u32(1..=3).min(left) {
                if deck.is_empty() {
                    deck.extend(DECK);
                    rng.shuffle(&mut deck);
                }
                let (fault, which) = (deck.pop().expect("the deck was just filled"), rng.usize(..2));
                self.begin(fault, which, rng.fork()).await;
                *caused.entry(fault).or_default() += 1;
                round.push((fault, which));
                left -= 1;
            }
            // Now and then a round outlasts the heartbeat timeout, so that attempts overlap.
            let longest_ms = if rng.u8(..8) == 0 { 7000 } else { 1200 };
            sleep(Duration::from_millis(rng.u64(longest_ms / 4..longest_ms))).await;
            for (fault, which) in round {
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
        Ok(caused)
    }

    pub fn into_workers(self) -> [Worker; 2] {
        self.workers
    }

    async fn begin(&mut self, fault: Fault, which: usize, mut rng: fastrand::Rng) {
        match fault {
            Fault::KillWorker => self.workers[which].process.signal(Signal::SIGKILL),
            Fault::FreezeWorker => self.workers[which].process.signal(Signal::SIGSTOP),
            Fault::CrashPostgres => self.services.postgres[which].crash(),
            Fault::RestartTemporal => self.services.temporal.crash(),
            Fault::DelayCalls => {
                self.proxies[which].set(proxy::Fault::Delay(Duration::from_millis(rng.u64(50..500))))
            }
            Fault::DropCommitReplies => self.proxies[which].set(proxy::Fault::DropCommitReplies),
            // The database may be down in this round, or a frozen worker may hold the account.
            Fault::LockAccount => {
                let locking = tokio::time::timeout(Duration::from_secs(2), self.lock_hot_account(which));
                self.lock = locking.await.ok().and_then(Result::ok);
            }
            Fault::TerminateWorkflows => {
                // Temporal may be down in this round.
                tokio::time::timeout(Duration::from_secs(2), self.terminate_some(rng)).await.ok();
            }
        }
    }

    async fn heal(&mut self, fault: Fault, which: usize) -> Result<()> {
        match fault {
            Fault::KillWorker => {
                self.workers[which] = self.site.spawn_worker()?;
                self.api_ports[which].store(self.workers[which].api_port, Relaxed);
            }
            Fault::LockAccount => self.lock = None,
            Fault::FreezeWorker => self.workers[which].process.signal(Signal::SIGCONT),
            Fault::CrashPostgres => self.services.postgres[which].restart().await?,
            Fault::RestartTemporal => self.services.temporal.restart().await?,
            Fault::DelayCalls | Fault::DropCommitReplies => self.proxies[which].set(proxy::Fault::None),
            Fault::TerminateWorkflows => {}
        }
        Ok(())
    }

    async fn lock_hot_account(&self, which: usize) -> Result<PgConnection> {
        let mut db = self.services.postgres[which].connect(LEDGERS[which]).await?;
        sqlx::raw_sql("BEGIN; SELECT FROM remit.accounts WHERE id LIKE '%:0' FOR UPDATE")
            .execute(&mut db)
            .await?;
        Ok(db)
    }

    async fn terminate_some(&self, mut rng: fastrand::Rng) -> Result<()> {
        let client = self.site.temporal_client().await?;
        for id in rng.choose_multiple(running_workflows(self.site).await?, 8) {
            // It may have closed by now.
            client.get_workflow_handle::<UntypedWorkflow>(id).terminate(Default::default()).await.ok();
        }
        Ok(())
    }
}
