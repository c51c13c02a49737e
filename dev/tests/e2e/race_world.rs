//! Two calls at once, of which the test chooses the winner.

use remit_ledger::{Cause, Error};

use crate::world::{World, until};

/// While the test holds advisory lock 1, a commit that has written one of these tables waits with its locks.
const PAUSE_COMMITS: &str = "DO $$ DECLARE name text; BEGIN
    CREATE FUNCTION public.pause() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0
        AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NULL; END';
    FOREACH name IN ARRAY ARRAY['transfers', 'slots', 'batch_lanes'] LOOP
        EXECUTE format('CREATE CONSTRAINT TRIGGER pause AFTER INSERT OR UPDATE ON remit.%I
            INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION public.pause()', name);
    END LOOP;
EXCEPTION WHEN duplicate_function THEN END $$";

const PAUSED: &str = "SELECT count(*) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE datname = current_database() AND (locktype, classid, objid) = ('advisory', 0, 1) AND NOT granted";

impl World<'_> {
    /// Holds `first` just before its commit in this ledger, until `second` waits for it. So `second` has
    /// begun on the books as they were, and still comes too late.
    pub async fn race<A, B>(
        &self,
        ledger: &str,
        first: impl Future<Output = A>,
        second: impl Future<Output = B>,
    ) -> (A, B) {
        self.sql(ledger, PAUSE_COMMITS).await;
        let mut pause = self.db(ledger).await;
        sqlx::raw_sql("SELECT pg_advisory_lock(1)").execute(&mut pause).await.unwrap();
        let releasing = async {
            self.await_lock_waits(ledger, 2).await;
            drop(pause);
        };
        let second = async {
            until("the first to reach its commit", async || self.number(ledger, PAUSED).await > 0).await;
            tokio::join!(second, releasing).0
        };
        tokio::join!(first, second)
    }
}

/// Calls again when a wait for a lock has run out, as an activity does.
pub async fn past_lock_waits<T>(call: impl AsyncFn() -> Result<T, Error>) -> T {
    loop {
        match call().await {
            Err(Error { cause: Cause::Locked, .. }) => {}
            answer => return answer.unwrap(),
        }
    }
}
