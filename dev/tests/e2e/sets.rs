//! Fraud checks and payouts that ride in sets, with a service in either form.

use std::{
    any::Any,
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{Json, http::StatusCode};
use futures::future::{join, join_all};
use remit_dev::{
    outside::{self, Asked},
    outside_http::HttpService,
};
use remit_domain::{Request, Status};
use serde_json::{Value, json};
use tokio::{sync::RwLock, task::block_in_place};

use crate::world::{PATIENCE, World, between, ending, until};

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Url,
    Queue,
}

/// A world whose fraud service and bank answer by the transfer's id, so many at once and so slowly.
struct Served {
    world: World<'static>,
    /// Each call, as `check t1`.
    calls: Arc<Mutex<Vec<String>>>,
    /// No answer is given while this is locked for writing.
    silence: Arc<RwLock<()>>,
    _service: Box<dyn Any>,
}

fn answer(calls: &Mutex<Vec<String>>, asked: Asked) -> Result<Value, &'static str> {
    let (verb, request) = match asked {
        Asked::CheckFraud(request) => ("check", request),
        Asked::SendPayout(order) => ("send", order.request),
        Asked::FencePayout(order) => ("fence", order.request),
    };
    let (mut calls, call) = (calls.lock().unwrap(), format!("{verb} {}", request.id()));
    let is_first = !calls.contains(&call);
    calls.push(call);
    match (verb, request.id().split('-').next().unwrap()) {
        ("check", decision @ ("deny" | "review")) => Ok(json!({"decision": decision})),
        ("check", "garbled") if is_first => Ok(json!(["allow", null])),
        ("check", "failing") => Err("the model is not loaded"),
        ("check", _) => Ok(json!({"decision": "allow"})),
        ("send", "lost") if is_first => Err("the reply was lost"),
        ("send", "rejected") => Ok(json!({"outcome": "rejected"})),
        ("send", "unsure") | (_, "unknown") => Ok(json!({"outcome": "unknown"})),
        _ => Ok(json!({"outcome": "applied"})),
    }
}

impl Served {
    async fn new(form: Form, at_once: usize, takes: Duration, fraud: &str) -> Self {
        let (mut world, calls) = (World::idle().await, Arc::default());
        let silence = Arc::new(RwLock::new(()));
        let (log, gate) = (Arc::clone(&calls), silence.clone());
        let (settings, service): (_, Box<dyn Any>) = match form {
            Form::Queue => {
                let service = outside::serve_slowly(&world, at_once, takes, move |asked| {
                    drop(block_in_place(|| gate.blocking_read()));
                    answer(&log, asked)
                });
                let queue = "task_queue = \"outside\"";
                (format!("[rails.napas]\n{queue}\n[fraud]\n{queue}\n"), Box::new(service.await.unwrap()))
            }
            Form::Url => {
                let service = HttpService::start(move |asked| {
                    let (answer, gate) = (answer(&log, asked), gate.clone());
                    async move {
                        drop(gate.read().await);
                        tokio::time::sleep(takes).await;
                        answer.map(Json).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
                    }
                });
                let service = service.await.unwrap();
                let (rail, fraud) = (service.rail_settings("napas"), service.fraud_settings());
                (format!("{rail}{fraud}concurrency = {at_once}\n"), Box::new(service))
            }
        };
        world.start_worker(&format!("{settings}{fraud}")).await;
        Self { world, calls, silence, _service: service }
    }

    fn count(&self, call: &str) -> usize {
        self.calls.lock().unwrap().iter().filter(|made| made.starts_with(call)).count()
    }

    async fn start_batch(&self, workflow_id: &str, transfers: &[Request]) {
        self.world.write(workflow_id, json!({"transfers": transfers}).to_string()).unwrap();
        let input = format!("--type MoneyTransferBatch --task-queue remit --input-file {workflow_id}");
        self.world.workflow("start", workflow_id, &input).await;
    }

    async fn endings(&self, workflow_id: &str) -> Vec<String> {
        self.world.result(workflow_id).await["result"].as_array().unwrap().iter().map(ending).collect()
    }

    async fn has_workflow(&self, id: &str) -> bool {
        self.world.temporal(&format!("workflow describe --workflow-id transfer-{id}")).await.code == 0
    }
}

fn dollar(id: &str, target: &str) -> Request {
    between(id, "alpha:alice", target, 100)
}

async fn each_row_gets_its_own_verdict_and_outcome(form: Form, name: &str) {
    let served = Served::new(form, 8, Duration::ZERO, "timeout = \"5m\"").await;
    let world = &served.world;
    let checked = ["allow", "allow", "deny", "review", "garbled"].map(|id| dollar(id, "beta:bob"));
    let paid = ["paid", "paid", "rejected", "lost", "unsure", "unknown", "deny-payout"]
        .map(|id| dollar(id, "napas:1"));
    served.start_batch("b", &[&checked[..], &paid].concat()).await;
    assert_eq!(
        served.endings("b").await.join(","),
        "COMPLETED,COMPLETED,COMPENSATED fraud_denied,MANUAL_REVIEW,MANUAL_REVIEW,COMPLETED,COMPLETED,\
         COMPENSATED payout_rejected,COMPLETED,COMPLETED,PENDING,COMPENSATED fraud_denied"
    );
    let calls = ["check allow", "send paid", "send lost", "send unsure", "fence paid", "send deny"];
    assert_eq!(calls.map(|call| served.count(call)), [1, 1, 2, 1, 0, 0]);
    for id in ["allow", "deny", "paid", "unsure"] {
        assert!(!served.has_workflow(id).await, "{id}");
    }
    world.replays(&format!("batch-{name}"), "b").await;

    // Rows that wait for a person have a workflow, and a retry asks the service again.
    world.signal("review", "approve", "").await;
    world.signal("garbled", "retry", "").await;
    assert!(served.has_workflow("unknown").await);
    world.expect(0, "resolve unknown --paid --reference FT1").await;
    for id in ["review", "garbled"] {
        world.await_status(id, "COMPLETED").await;
    }
    world.replays(&format!("asked-again-{name}"), "transfer-garbled").await;

    world.expect(0, "transfer alpha:alice napas:1 1.00 USD --id unsure-alone").await;
    world.replays(&format!("alone-{name}"), "transfer-unsure-alone").await;
    for event in [world.history("b").await, world.history("transfer-unsure-alone").await].concat() {
        let activity = &event["activityTaskScheduledEventAttributes"];
        if activity["taskQueue"]["name"] == "outside" {
            let seconds: f64 =
                activity["startToCloseTimeout"].as_str().unwrap().trim_end_matches('s').parse().unwrap();
            assert!(seconds >= 300.0, "an attempt is cut short: {activity:#}");
        }
    }
    world.ends_with(92, 3).await;
}

/// The backlog takes more than twice the timeout, and the last set starts behind all the others.
async fn queueing_is_no_timeout(form: Form) {
    let settings = "timeout = \"20s\"\nabove = { USD = \"0.10\" }";
    let served = Served::new(form, 4, Duration::from_millis(1300), settings).await;
    let world = &served.world;
    let rows = |name: &'static str| {
        (0..32).map(move |n| between(&format!("{name}-{n}"), "alpha:alice", "beta:bob", 50))
    };
    for name in ["a", "b", "c"] {
        served.start_batch(name, &Vec::from_iter(rows(name))).await;
    }
    let client = world.client(PATIENCE).await.unwrap();
    let plain = join_all((0..10).map(async |n| {
        let state =
            client.transfer(between(&format!("plain-{n}"), "alpha:alice", "beta:bob", 10)).await.unwrap();
        state.status
    }));
    let (plain, checked) = join(plain, join_all(rows("d").map(|request| client.transfer(request)))).await;
    assert_eq!(plain, [Status::Completed; 10]);
    // An answer from a shared workflow has its decisions.
    for state in checked.into_iter().map(Result::unwrap) {
        assert_eq!((state.status, state.decisions.len()), (Status::Completed, 1), "{state:#?}");
    }
    for name in ["a", "b", "c"] {
        assert_eq!(served.endings(name).await, ["COMPLETED"; 32]);
    }
    assert_eq!(served.count("check"), 128);
    if form == Form::Queue {
        world.replays("batch-queueing", "c").await;
    }
    world.ends_with(35, 65).await;
}

async fn a_late_denial_stops_a_transfer_in_review(form: Form, name: &str) {
    let served = Served::new(form, 8, Duration::ZERO, "timeout = \"1s\"").await;
    let (world, silence) = (&served.world, served.silence.write().await);
    served.start_batch("b", &["deny-row", "allow-row", "failing-row"].map(|id| dollar(id, "beta:bob"))).await;
    world.expect(0, "transfer alpha:alice beta:bob 1.00 USD --id deny-alone --no-wait").await;
    for id in ["deny-row", "allow-row", "failing-row", "deny-alone"] {
        world.await_status(id, "MANUAL_REVIEW").await;
        until("its run", async || served.has_workflow(id).await).await;
    }
    drop(silence);
    for id in ["deny-row", "deny-alone"] {
        let state = world.await_status(id, "COMPENSATED").await;
        let actions: Vec<_> =
            state["decisions"].as_array().unwrap().iter().map(|it| it["action"].clone()).collect();
        assert_eq!(actions, [json!({"fraud": "unavailable"}), json!({"fraud": "deny"})]);
        until("its run to close", async || {
            world.result(&format!("transfer-{id}")).await["status"] == "FAILED"
        })
        .await;
    }
    for id in ["allow-row", "failing-row"] {
        assert_eq!(world.json(0, &format!("status {id}")).await["review"]["reason"], "fraud_unavailable");
        world.expect(0, &format!("cancel {id}")).await;
    }
    world.replays(&format!("late-denial-{name}"), "transfer-deny-alone").await;
    world.replays(&format!("batch-late-denial-{name}"), "b").await;
    world.ends_with(100, 0).await;
}

#[tokio::test]
async fn by_url_each_row_gets_its_own_verdict_and_outcome() {
    each_row_gets_its_own_verdict_and_outcome(Form::Url, "by-url").await;
}

#[tokio::test]
async fn on_a_queue_each_row_gets_its_own_verdict_and_outcome() {
    each_row_gets_its_own_verdict_and_outcome(Form::Queue, "on-queue").await;
}

#[tokio::test]
async fn queueing_for_a_service_that_is_answering_is_no_timeout() {
    join_all([Form::Url, Form::Queue].map(queueing_is_no_timeout)).await;
}

#[tokio::test]
async fn a_late_denial_is_never_lost() {
    let forms = [(Form::Url, "by-url"), (Form::Queue, "on-queue")];
    join_all(forms.map(|(form, name)| a_late_denial_stops_a_transfer_in_review(form, name))).await;
}
