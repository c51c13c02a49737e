//! `cargo demo`

use std::io::IsTerminal;

use anyhow::{Result, ensure};
use remit_dev::{
    outside::{self, Asked},
    receiver::{Mood, Receiver},
    services::Services,
    site::Site,
};
use remit_service::{
    NewKey,
    Permission::{Approve, Fund, Operate, Read, Send},
};
use serde_json::json;

use crate::queues;

/// Each scene's commands, with the exit code that each must have.
const SCENES: [(&str, &[(&str, i32)]); 7] = [
    (
        "Accounts in two PostgreSQL servers",
        &[
            ("account open alpha:alice --currency USD", 0),
            ("account fund alpha:alice 100.00 --id f1", 0),
            ("account open beta:bob --currency USD", 0),
            ("account open beta:mallory --currency USD", 0),
        ],
    ),
    (
        "A transfer that completes. Sending it again moves nothing",
        &[
            ("transfer alpha:alice beta:bob 12.50 USD --id t1", 0),
            ("transfer alpha:alice beta:bob 12.50 USD --id t1", 0),
        ],
    ),
    ("One that is refused", &[("transfer alpha:alice beta:bob 500.00 USD --id t2", 3)]),
    (
        "One that is debited, and refunded because its target does not exist",
        &[("transfer alpha:alice beta:nobody 5.00 USD --id t3", 3)],
    ),
    (
        "One that is cancelled while it is held",
        &[
            ("transfer alpha:alice beta:bob 20.00 USD --id t4 --hold 15m", 4),
            ("cancel t4 --by alice --reason 'changed my mind'", 0),
            ("status t4", 0),
        ],
    ),
    (
        "One that the fraud check denies and refunds",
        &[("transfer alpha:alice beta:mallory 75.00 USD --id t5", 3)],
    ),
    ("The balances, and the proof", &[("account list", 0), ("reconcile", 0)]),
];

pub async fn run(stays: bool) -> Result<()> {
    let services = Services::start(2).await?;
    let site = Site::new(&services.temporal, &services.postgres, "").await?;
    let dana = NewKey::new("dana".into(), vec![Read, Send, Fund, Approve, Operate])?;
    let erik = NewKey::new("erik".into(), vec![Read, Approve])?;
    let (webhook, queue) = (Receiver::start().await?, outside::TASK_QUEUE);
    let outside = format!(
        "[fraud]\ntask_queue = '{queue}'\nabove = {{ USD = '50.00' }}\n[rails.bank]\ntask_queue = '{queue}'\n"
    );
    site.configure(
        &[outside, queues::LIMITS.into(), webhook.settings(), dana.settings(), erik.settings()].concat(),
    )?;
    let _outside = outside::serve(&site, |asked| match asked {
        Asked::CheckFraud(request) if request.target_account_id.name() == "mallory" => {
            Ok(json!({"decision": "deny", "reason": "the payee is on a block list"}))
        }
        Asked::CheckFraud(request) if request.target_account_id.name() == "newco" => {
            Ok(json!({"decision": "review", "reason": "the payee's account is two days old"}))
        }
        Asked::CheckFraud(_) => Ok(json!({"decision": "allow"})),
        _ => Ok(json!({"outcome": "rejected", "reference": "R-5521"})),
    })
    .await?;
    let worker = site.worker().await?;

    for (title, commands) in SCENES {
        println!("\n# {title}");
        for (command, code) in commands {
            let ran = site.remit(command).await;
            print!("$ remit {command}\n{}{}", ran.stderr, ran.stdout);
            ensure!(ran.code == *code, "that should have exited {code}, not {}", ran.code);
        }
    }
    webhook.inbox().mood = Mood::Refuses;
    queues::fill(&site, &worker.http(&dana.key)?, &worker.http(&erik.key)?).await?;
    println!(
        "\n# Reviews, batches, a hold, a break and undelivered events now wait in the console\n\
         Open http://127.0.0.1:{}/console and sign in with a key:\n\n    \
         dana  {}  may do everything, and sent all that waits\n    erik  {}  may approve",
        worker.api_port, dana.key, erik.key
    );
    if stays || std::io::stdin().is_terminal() && std::io::stdout().is_terminal() {
        println!("\nTemporal's UI is at {}. To use `remit` in another terminal:\n", site.ui_url);
        site.environment().iter().for_each(|(name, value)| println!("    export {name}={value}"));
        println!(
            "    export PATH={}:$PATH\n\nCtrl-C stops everything and deletes its data.",
            crate::up::folder()?.display()
        );
        std::future::pending::<()>().await;
    }
    println!("\nThis is no terminal, so it has all been stopped. `cargo demo --stay` keeps it up.");
    Ok(())
}
