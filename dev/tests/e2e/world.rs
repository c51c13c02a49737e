//! Each test's own namespace, ledgers and worker, on servers that the tests share.
//! `alpha:alice` starts with 100.00 USD and `beta:bob` with nothing.

use std::{
    ops::Deref,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::Duration,
};

use remit_dev::{
    proxy::Proxy,
    services::Services,
    site::{Ran, Site, Worker},
};
use remit_domain::{Money, Policy, RailPolicy, Request};
use remit_ledger::Ledgers;
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, PgConnection};
use tokio::{process::Child, sync::OnceCell};

/// 30.00 from alice to bob, as `t1`.
pub const SEND: &str = "transfer alpha:alice beta:bob 30.00 USD --id t1";

/// How long a test waits for what must happen. Only a failing test waits it out.
pub const PATIENCE: Duration = Duration::from_secs(180);

pub struct World<'a> {
    pub site: Site,
    pub services: &'a Services,
    pub worker: Option<Worker>,
    prefix: String,
}

impl Deref for World<'_> {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

impl World<'static> {
    pub async fn new() -> Self {
        Self::with("").await
    }

    /// With these settings, and a worker.
    pub async fn with(toml: &str) -> Self {
        let mut world = Self::idle().await;
        world.start_worker(toml).await;
        world
    }

    /// With no worker.
    pub async fn idle() -> Self {
        static SHARED: OnceCell<Services> = OnceCell::const_new();
        World::on(SHARED.get_or_init(async || Services::start(1).await.unwrap()).await).await
    }
}

impl<'a> World<'a> {
    pub async fn on(services: &'a Services) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let prefix = format!("test{}_", COUNT.fetch_add(1, Relaxed));
        services.temporal.create_namespace(&prefix).await.unwrap();
        let mut site = Site::new(&services.temporal, &services.postgres, &prefix).await.unwrap();
        site.namespace.clone_from(&prefix);
        site.open_accounts([("alpha:alice".into(), 100), ("beta:bob".into(), 0)]).await.unwrap();
        Self { site, services, worker: None, prefix }
    }

    /// Lets go of the services, so that a test can break them.
    pub fn park(self) -> (Site, Option<Worker>, String) {
        (self.site, self.worker, self.prefix)
    }

    pub fn resume((site, worker, prefix): (Site, Option<Worker>, String), services: &'a Services) -> Self {
        Self { site, services, worker, prefix }
    }

    pub async fn start_worker(&mut self, toml: &str) {
        self.worker = None;
        self.configure(toml).unwrap();
        self.worker = Some(self.site.worker().await.unwrap());
    }

    /// Puts a proxy between a ledger and whatever starts from now on.
    pub async fn proxy(&mut self, ledger: &str) -> Proxy {
        let server = &self.services.postgres[0];
        let proxy = Proxy::start(server.port).await.unwrap();
        self.set_url(ledger, server.url_on(proxy.port, &self.database(ledger)));
        proxy
    }

    pub fn set_url(&mut self, ledger: &str, url: String) {
        self.site.ledgers.iter_mut().find(|(name, _)| name == ledger).unwrap().1 = url;
        self.configure("").unwrap();
    }

    pub fn database(&self, ledger: &str) -> String {
        format!("{}{ledger}", self.prefix)
    }

    /// Runs `remit`, which must exit with `code`. One that tells of an ending is given time to reach it.
    pub async fn expect(&self, code: i32, arguments: &str) -> Ran {
        let awaits_ending = matches!(code, 0 | 3) && !arguments.contains("-wait");
        let wait = if awaits_ending { format!("--wait {}s", PATIENCE.as_secs()) } else { String::new() };
        let ran = self.remit(&format!("{arguments} {wait}")).await;
        assert_eq!(ran.code, code, "remit {arguments}: {ran:#?}");
        ran
    }

    /// The same with `--json`. Returns the last line.
    pub async fn json(&self, code: i32, arguments: &str) -> Value {
        self.expect(code, &format!("{arguments} --json")).await.json()
    }

    /// The same, and its standard error must hold `message`.
    pub async fn complains(&self, code: i32, arguments: &str, message: &str) {
        let ran = self.expect(code, arguments).await;
        assert!(ran.stderr.contains(message), "remit {arguments} should say {message:?}: {ran:#?}");
    }

    /// Runs `remit` with Temporal's settings alone.
    pub async fn remit_without_ledgers(&self, arguments: &str) -> Ran {
        self.write("empty.toml", "").unwrap();
        self.remit(&format!("{arguments} --config empty.toml --json")).await
    }

    /// Runs Temporal's own CLI. A loaded server may turn a call away before it has any effect.
    pub async fn temporal(&self, arguments: &str) -> Ran {
        let run = async || {
            let mut cli = tokio::process::Command::from(self.command(&self.services.temporal.program));
            let ran = Ran::from(cli.args(shlex::split(arguments).unwrap()).output().await.unwrap());
            (!ran.stderr.contains("Workflow is busy")).then_some(ran)
        };
        remit_dev::eventually("Temporal to take the call", PATIENCE, run).await.unwrap()
    }

    pub async fn workflow(&self, verb: &str, id: &str, rest: &str) -> Ran {
        let ran = self.temporal(&format!("workflow {verb} --workflow-id {id} {rest}")).await;
        assert_eq!(ran.code, 0, "{ran:#?}");
        ran
    }

    /// Waits for a workflow to close. Returns what Temporal's CLI says of its result.
    pub async fn result(&self, workflow_id: &str) -> Value {
        let command =
            format!("workflow result --workflow-id {workflow_id} --output json --command-timeout 60s");
        // A loaded server may let the call time out.
        let result = async || serde_json::from_str(&self.temporal(&command).await.stdout).ok();
        remit_dev::eventually(&command, 2 * PATIENCE, result).await.unwrap()
    }

    pub async fn history(&self, workflow_id: &str) -> Vec<Value> {
        let mut shown: Value =
            serde_json::from_str(&self.workflow("show", workflow_id, "--output json").await.stdout).unwrap();
        serde_json::from_value(shown["events"].take()).unwrap()
    }

    /// Waits for a workflow to fail, and returns how it did.
    pub async fn failure(&self, workflow_id: &str) -> Value {
        self.result(workflow_id).await;
        self.history(workflow_id).await.pop().unwrap()["workflowExecutionFailedEventAttributes"]["failure"]
            .take()
    }

    pub async fn db(&self, ledger: &str) -> PgConnection {
        self.services.postgres[0].connect(&self.database(ledger)).await.unwrap()
    }

    pub async fn sql(&self, ledger: &str, statements: &str) {
        sqlx::raw_sql(AssertSqlSafe(statements)).execute(&mut self.db(ledger).await).await.unwrap();
    }

    pub async fn number(&self, ledger: &str, query: &str) -> i64 {
        sqlx::query_scalar(AssertSqlSafe(query)).fetch_one(&mut self.db(ledger).await).await.unwrap()
    }

    /// Alice's and bob's, in whole dollars.
    pub async fn balances(&self) -> (i64, i64) {
        let dollars = async |ledger, name| {
            let minor = self
                .number(
                    ledger,
                    &format!("SELECT balance_minor FROM remit.accounts WHERE id = '{ledger}:{name}'"),
                )
                .await;
            assert_eq!(minor % 100, 0, "{name} has {minor}");
            minor / 100
        };
        (dollars("alpha", "alice").await, dollars("beta", "bob").await)
    }

    /// Holds up every step that posts in this ledger, until the connection is dropped.
    pub async fn lock_accounts(&self, ledger: &str) -> PgConnection {
        let mut db = self.db(ledger).await;
        sqlx::raw_sql("BEGIN; SELECT FROM remit.accounts FOR UPDATE").execute(&mut db).await.unwrap();
        db
    }

    pub async fn await_lock_wait(&self, ledger: &str) {
        self.await_lock_waits(ledger, 1).await;
    }

    pub async fn await_lock_waits(&self, ledger: &str, count: i64) {
        let waits = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
        until("a step to wait for a lock", async || self.number(ledger, waits).await >= count).await;
    }

    /// Waits until a field of the transfer's state has this value, and returns the state.
    pub async fn await_state(&self, id: &str, field: &str, value: &str) -> Value {
        let mut state = Value::Null;
        let reached = remit_dev::eventually(value, PATIENCE, async || {
            state = self.remit(&format!("status {id} --json")).await.json();
            (state[field] == value).then_some(())
        });
        assert!(reached.await.is_ok(), "{id} never had {field} {value}: {state:#}");
        state
    }

    pub async fn await_status(&self, id: &str, status: &str) -> Value {
        self.await_state(id, "status", status).await
    }

    /// The books are sound, nothing is in flight, and alice and bob have these balances.
    pub async fn ends_with(&self, alice: i64, bob: i64) {
        assert_eq!(self.balances().await, (alice, bob));
        assert_eq!(self.json(0, "reconcile").await["in_flight_minor"], json!({}));
    }

    /// The ledgers as the activities have them.
    pub fn open_ledgers(&self, connections_max: usize, mut policy: Policy) -> Ledgers {
        let urls =
            self.ledgers.iter().map(|(name, url)| (name.parse().unwrap(), url.as_str().into())).collect();
        policy.ledgers = self.ledgers.iter().map(|(name, _)| name.parse().unwrap()).collect();
        let options = remit_ledger::Options {
            connections_max,
            policy: policy.into(),
            has_webhook: false,
            observer: None,
        };
        Ledgers::new(&urls, &options).unwrap()
    }
}

pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    remit_dev::eventually(what, PATIENCE, async || holds().await.then_some(())).await.unwrap();
}

pub async fn finished(child: Child) -> Ran {
    child.wait_with_output().await.unwrap().into()
}

/// From alice to bob.
pub fn request(id: &str, dollars: i64) -> Request {
    between(id, "alpha:alice", "beta:bob", dollars * 100)
}

pub fn between(id: &str, source: &str, target: &str, minor: i64) -> Request {
    let amount = Money::new(minor, "USD".parse().unwrap()).unwrap();
    Request::new(id.parse().unwrap(), source.parse().unwrap(), target.parse().unwrap(), amount)
}

/// With the rail `napas`, on this task queue or else behind a URL.
pub fn napas(task_queue: Option<&str>) -> Policy {
    let hour = Duration::from_secs(3600);
    let rail = RailPolicy { task_queue: task_queue.map(Into::into), timeout: hour, key_lifetime: 240 * hour };
    Policy { rails: [("napas".parse().unwrap(), rail)].into(), ..Policy::default() }
}

/// A state's status and reason, as `COMPENSATED cancelled`.
pub fn ending(state: &Value) -> String {
    [&state["status"], &state["failure_reason"]]
        .iter()
        .filter_map(|part| part.as_str())
        .collect::<Vec<_>>()
        .join(" ")
}

/// Makes every journal entry of this kind fail, until [`MEND`].
pub fn break_entries(kind: &str) -> String {
    format!("ALTER TABLE remit.journal ADD CONSTRAINT broken CHECK (kind <> '{kind}') NOT VALID")
}

pub const MEND: &str = "ALTER TABLE remit.journal DROP CONSTRAINT broken";
