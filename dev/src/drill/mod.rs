//! The fault drill: mixed traffic through the shipped binaries while things break, and then an
//! audit that shares no code with Remit.
//!
//! A seed repeats the plan of traffic and faults, but not their timing.

mod audit;
mod faults;
mod outside;
mod record;
mod terms;
mod traffic;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use self::{faults::Havoc, outside::Outside, terms::ACCOUNTS_EACH, traffic::Traffic};
use crate::{
    clock, eventually,
    proxy::Proxy,
    receiver::Receiver,
    services::Services,
    site::{LEDGERS, Site},
};

const OPENING_BALANCE: u64 = 1000;
/// Longer than a payout's run may be put off.
const STANDSTILL_MAX: Duration = Duration::from_secs(400);

#[derive(Debug, Clone, clap::Args)]
pub struct Options {
    /// Repeats an earlier plan [default: a random one, printed first]
    #[arg(long)]
    pub seed: Option<u64>,
    /// How many faults to cause, at about one a second
    #[arg(long, default_value_t = 60)]
    pub faults: u32,
    /// How much traffic to offer. Between one and two times as many transfers a second follow
    #[arg(long, default_value_t = 400, value_parser = clap::value_parser!(u32).range(1..=5000))]
    pub rate: u32,
}

pub async fn run(options: &Options) -> Result<()> {
    let seed = options.seed.unwrap_or_else(|| fastrand::u64(..1_000_000));
    println!("Drill with --seed {seed} --faults {} --rate {}", options.faults, options.rate);
    let mut services = Services::start(LEDGERS.len()).await?;
    let mut site = Site::new(&services.temporal, &services.postgres, "").await?;
    let accounts =
        LEDGERS.iter().flat_map(|ledger| (0..ACCOUNTS_EACH).map(move |number| format!("{ledger}:{number}")));
    site.open_accounts(accounts.map(|account| (account, OPENING_BALANCE))).await?;
    let (mut proxies, mut ledger_urls) = (Vec::new(), Vec::new());
    for ((name, url), server) in site.ledgers.iter_mut().zip(&services.postgres) {
        sqlx::raw_sql(AssertSqlSafe(clock::install(name))).execute(&mut server.connect(name).await?).await?;
        let proxy = Proxy::start(server.port).await?;
        ledger_urls.push(std::mem::replace(url, server.url_on(proxy.port, name)));
        proxies.push(proxy);
    }
    let (receiver, outside) = (Receiver::start().await?, Outside::start().await?);
    let (traffic, settings) = Traffic::new(&site, &outside, &ledger_urls, options.rate)?;
    site.configure(&[settings, receiver.settings(), outside.settings()].concat())?;

    let mut havoc = Havoc {
        site: &site,
        services: &mut services,
        proxies: &proxies,
        outside: &outside,
        api_ports: &traffic.api_ports,
        workers: [site.worker().await?, site.worker().await?],
        locks: Vec::new(),
    };
    let mut rng = fastrand::Rng::with_seed(seed);
    let (sending, reviewing) = (traffic.send(rng.fork()), traffic.review(rng.fork()));
    let breaking = async {
        let _stop = traffic.stop.drop_guard_ref();
        let began = Instant::now();
        let caused = havoc.cause(options.faults, rng).await?;
        println!("Faults in {:.0?}: {caused:?}", began.elapsed());
        Ok(Instant::now())
    };
    let drilling = async {
        let (last_fault, ()) = tokio::try_join!(breaking, sending)?;
        anyhow::Ok(heal(&site, &ledger_urls).await.map(|()| last_fault.elapsed()))
    };
    let healed = tokio::select! {
        healed = drilling => healed?,
        () = reviewing => unreachable!("reviews go on for ever"),
    };

    let deliveries = receiver.inbox().deliveries.clone();
    let findings = audit::audit(&ledger_urls, &traffic, &outside, &deliveries).await?;
    println!("Audited: {}", findings.summary);
    findings.violations.iter().take(20).for_each(|violation| println!("VIOLATION: {violation}"));
    ensure!(findings.violations.is_empty(), "{} violations with --seed {seed}", findings.violations.len());
    println!("All had ended {:.0?} after the last fault.", healed?);
    for check in ["reconcile", "trial-balance"] {
        site.succeed(check).await.with_context(|| format!("the audit found nothing, but {check} did"))?;
    }
    println!("Nothing was made, lost, left open or falsely answered.");
    Ok(())
}

/// Nobody helps, except to decide reviews: the workers must end everything by themselves.
async fn heal(site: &Site, ledger_urls: &[String]) -> Result<()> {
    let open_in_ledgers = async || {
        let mut open = 0;
        for url in ledger_urls {
            let count = sqlx::query_scalar::<_, i64>(
                "SELECT (SELECT count(*) FROM remit.batch_lanes WHERE due_at IS NOT NULL)
                + (SELECT count(*) FROM remit.open_transfers) + (SELECT count(*) FROM remit.events)",
            );
            open += count.fetch_one(&mut PgConnection::connect(url).await.ok()?).await.ok()?;
        }
        Some(open)
    };
    let left = async || match open_in_ledgers().await? {
        // Listing workflows slows a busy Temporal, so it comes second. One may have debited meanwhile.
        0 => {
            faults::workflows(site, faults::RUNNING).await.ok().filter(Vec::is_empty)?;
            open_in_ledgers().await
        }
        open => Some(open),
    };
    // A busy machine takes longer, so only standing still is a failure.
    let mut fewest = i64::MAX;
    while fewest > 0 {
        let fewer = async || left().await.filter(|left| *left < fewest);
        let what = "one more transfer to end and be notified, or for every workflow to close";
        fewest = eventually(what, STANDSTILL_MAX, fewer).await?;
    }
    Ok(())
}
