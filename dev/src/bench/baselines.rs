//! What Remit is measured against on the same Temporal server: the textbook saga of four
//! activities, and an empty workflow, which no workflow per transfer can beat.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use sqlx::{PgPool, postgres::PgPoolOptions};
use temporalio_client::WorkflowStartOptions;
use temporalio_macros::{activities, workflow, workflow_methods};
use temporalio_sdk::{
    ActivityOptions, WorkerOptions, WorkflowContext, WorkflowResult,
    activities::{ActivityContext, ActivityError},
};

use super::{ACCOUNTS_EACH, Bench, Figures, load::closed_loop};
use crate::{outside::Background, site::LEDGERS};

const SCHEMA: &str = "CREATE TABLE IF NOT EXISTS public.balances AS SELECT id, 1000000::bigint AS minor FROM generate_series(0, 9999) id;
    CREATE UNIQUE INDEX IF NOT EXISTS balances_id ON public.balances (id);
    CREATE TABLE IF NOT EXISTS public.postings (key text PRIMARY KEY, account int, minor bigint)";
const POST: &str =
    "WITH new AS (INSERT INTO public.postings VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING *)
    UPDATE public.balances SET minor = balances.minor + new.minor FROM new WHERE id = new.account";

/// The ledger's place, an idempotency key, an account and an amount.
type Posting = (usize, String, i32, i64);

struct Bank(Vec<PgPool>);

#[activities]
impl Bank {
    #[activity]
    async fn post(self: Arc<Self>, ctx: ActivityContext, posting: Posting) -> Result<(), ActivityError> {
        ctx.record_heartbeat(()).await?;
        let (ledger, key, account, minor) = posting;
        sqlx::query(POST).bind(key).bind(account).bind(minor).execute(&self.0[ledger]).await?;
        Ok(())
    }

    /// Stands for the fraud check and the ledger posting, at no cost.
    #[activity]
    async fn pass(_: ActivityContext) -> Result<(), ActivityError> {
        Ok(())
    }
}

#[workflow]
#[derive(Default)]
struct Baseline;

#[workflow_methods]
impl Baseline {
    #[run]
    async fn run(ctx: &mut WorkflowContext<Self>, postings: Vec<Posting>) -> WorkflowResult<()> {
        let options = || {
            ActivityOptions::with_start_to_close_timeout(Duration::from_secs(60))
                .heartbeat_timeout(Duration::from_secs(30))
                .build()
        };
        for posting in postings {
            ctx.execute_activity(Bank::post, posting, options()).await?;
            ctx.execute_activity(Bank::pass, (), options()).await?;
        }
        Ok(())
    }
}

pub(super) async fn measure(bench: &Bench<'_>, kind: &str, callers: usize) -> Result<Figures> {
    let mut pools = Vec::new();
    for ledger in LEDGERS {
        let pool = PgPoolOptions::new()
            .max_connections(8)
            .connect(&bench.services.postgres[0].url(&format!("{}{ledger}", bench.prefix)))
            .await?;
        sqlx::raw_sql(SCHEMA).execute(&pool).await?;
        pools.push(pool);
    }
    let (client, task_queue) = (bench.site.temporal_client().await?, uuid::Uuid::new_v4().to_string());
    let queue = task_queue.clone();
    let options = || {
        Ok(WorkerOptions::new(queue)
            .register_workflow::<Baseline>()?
            .register_activities(Bank(pools))
            .build())
    };
    let _worker = Background::spawn(bench.site.temporal_client().await?, options);
    let call = async || {
        let key = uuid::Uuid::new_v4().to_string();
        let posting =
            |ledger, minor| (ledger, key.clone(), fastrand::i32(0..ACCOUNTS_EACH.cast_signed()), minor);
        let postings =
            if kind == "empty-workflow" { Vec::new() } else { vec![posting(0, -1), posting(1, 1)] };
        let handle = client
            .start_workflow(Baseline::run, postings, WorkflowStartOptions::new(&task_queue, &key).build())
            .await?;
        Ok(handle.get_result(Default::default()).await?)
    };
    Ok(closed_loop(callers, bench.duration(), call).await?.1)
}
