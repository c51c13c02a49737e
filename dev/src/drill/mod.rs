//! The fault drill: mixed traffic through the shipped binaries while things break, and then an
//! audit that shares no code with Remit.
//!
//! A seed repeats the plan of traffic and faults, but not their timing.

mod applications;
mod audit;
mod faults;
mod traffic;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use remit_service::{NewKey, Permission};
use tokio_util::sync::CancellationToken;

use self::{applications::ApiPorts, faults::Havoc, traffic::Traffic};
use crate::{
    eventually,
    proxy::Proxy,
    receiver::Receiver,
    services::Services,
    site::{LEDGERS, Site},
};

const ACCOUNTS_EACH: u32 = 200;
const OPENING_BALANCE: u64 = 1000;
const HEAL_TIME_MAX: Duration = Duration::from_secs(240);

#[derive(Debug, Clone, clap::Args)]
pub struct Options {
    /// Repeats an earlier plan [default: a random one, printed first]
    #[arg(long)]
    pub seed: Option<u64>,
    /// How many faults to cause, at about one a second
    #[arg(long, default_value_t = 60)]
    pub faults: u32,
    /// How many transfers a second to offer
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
    let mut proxies = Vec::new();
    for ((name, url), server) in site.ledgers.iter_mut().zip(&services.postgres) {
        let proxy = Proxy::start(server.port).await?;
        *url = server.url_on(proxy.port, name);
        proxies.push(proxy);
    }
    let receiver = Receiver::start().await?;
    let key = NewKey::new("drill".into(), vec![Permission::Read, Permission::Send, Permission::Operate])?;
    site.configure(&(key.settings() + &receiver.settings()))?;

    let mut rng = fastrand::Rng::with_seed(seed);
    let api_ports = ApiPorts::default();
    let (traffic, stop) = (Traffic::new(&site, options.rate, key.key, &api_ports), CancellationToken::new());
    let mut havoc = Havoc::start(&site, &mut services, &proxies, &api_ports).await?;
    let traffic_rng = rng.fork();
    let breaking = async {
        let _stop = stop.drop_guard_ref();
        havoc.cause(options.faults, rng).await
    };
    let (caused, ()) = tokio::try_join!(breaking, traffic.send(traffic_rng, &stop))?;
    println!("Faults: {caused:?}");
    let _workers = havoc.into_workers();

    let is_healed = async || {
        // A batch goes on after its sender has gone.
        for (name, server) in LEDGERS.iter().zip(&services.postgres) {
            let done = sqlx::query("SELECT FROM remit.batch_lanes HAVING count(due_at) = 0");
            done.fetch_optional(&mut server.connect(name).await.ok()?).await.ok()??;
        }
        let recovered = site.remit("recover --json").await;
        let events = site.remit("events --resend --json").await;
        (recovered.code == 0 && recovered.json()["open"] == 0 && events.code == 0 && events.stdout.is_empty())
            .then_some(())
    };
    let is_quiet = async || traffic::running_workflows(&site).await.ok().filter(Vec::is_empty);
    let healed = async {
        eventually("every workflow to close", HEAL_TIME_MAX, is_quiet).await?;
        eventually("every transfer to end and be notified", HEAL_TIME_MAX, is_healed).await
    };
    let healed = healed.await;

    let deliveries = receiver.inbox().deliveries.clone();
    let findings = audit::audit(&services.postgres, &traffic.into_claims(), &deliveries).await?;
    println!("Audited: {}", findings.summary);
    findings.violations.iter().take(20).for_each(|violation| println!("VIOLATION: {violation}"));
    ensure!(findings.violations.is_empty(), "{} violations with --seed {seed}", findings.violations.len());
    healed?;
    site.succeed("reconcile").await.context("the audit found nothing, but reconcile did")?;
    println!("Nothing was made, lost or left open.");
    Ok(())
}
