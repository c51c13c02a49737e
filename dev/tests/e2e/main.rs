//! Remit on real Temporal and PostgreSQL servers, which the tests start. One binary, to build fast.

mod accounts;
mod api;
mod api_faults;
mod api_keys;
mod api_world;
mod bank_statements;
mod batch_files;
mod batch_workflow;
mod books;
mod by_url;
mod cancel;
mod clock;
mod connections;
mod console;
mod databases;
mod events;
mod fraud;
mod gates;
mod ledger;
mod outages;
mod payments;
mod race_world;
mod races;
mod rails;
mod reconcile;
mod recovery;
mod replay;
mod reversal;
mod sets;
mod shared_ids;
mod signals;
mod status;
mod steps;
mod stored_batches;
mod stream;
mod transfers;
mod tutorial;
mod upgrade;
mod worker;
mod world;

#[tokio::test(flavor = "multi_thread")]
async fn a_short_drill_loses_nothing() {
    remit_dev::drill::run(&remit_dev::drill::Options { seed: Some(1), faults: 20, rate: 40 }).await.unwrap();
}
