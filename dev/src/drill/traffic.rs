//! The drill's traffic, and a record of everything that its clients are told.

use std::{process::Stdio, sync::Mutex, time::Duration};

use anyhow::{Context, Result};
use fastrand::Rng;
use futures::{StreamExt, TryStreamExt, future::try_join_all};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    time::sleep,
};
use tokio_util::sync::CancellationToken;

use super::{ACCOUNTS_EACH, applications::ApiPorts};
use crate::site::{LEDGERS, Site};

const OPERATORS: usize = 5;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Terms {
    pub id: String,
    pub source: String,
    pub target: String,
    pub minor: i64,
}

impl Terms {
    pub fn request(&self) -> Value {
        json!({"transaction_id": self.id, "source_account_id": self.source, "target_account_id": self.target,
            "amount": {"amount": self.minor, "currency": "USD"}})
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Told {
    Status(String),
    Conflict,
    Cancelled,
    TooLateToCancel,
    Reversed,
}

pub struct Traffic<'a> {
    site: &'a Site,
    rate: u32,
    pub(super) key: String,
    pub(super) api_ports: &'a ApiPorts,
    claims: Mutex<Vec<(Terms, Told)>>,
}

impl<'a> Traffic<'a> {
    pub fn new(site: &'a Site, rate: u32, key: String, api_ports: &'a ApiPorts) -> Self {
        Self { site, rate, key, api_ports, claims: Mutex::default() }
    }

    pub async fn send(&self, mut rng: Rng, stop: &CancellationToken) -> Result<()> {
        let (stream, files) = (self.stream(rng.fork(), stop), self.files(rng.fork(), stop));
        let operators = try_join_all((0..OPERATORS).map(|number| self.operate(number, rng.fork(), stop)));
        let applications = (0..self.rate.div_ceil(20)).map(|number| self.call_api(number, rng.fork(), stop));
        tokio::try_join!(stream, files, operators, try_join_all(applications)).map(drop)
    }

    pub fn into_claims(self) -> Vec<(Terms, Told)> {
        self.claims.into_inner().expect("no holder panics")
    }

    /// Coalesced transfers, with duplicates, conflicts, and deadlines short enough to race the credit.
    async fn stream(&self, mut rng: Rng, stop: &CancellationToken) -> Result<()> {
        let mut stream =
            self.site.cli("stream --wait 20s").stdin(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let (mut input, output) =
            (stream.stdin.take().context("it is piped")?, stream.stdout.take().context("it is piped")?);
        let sent = Mutex::new(Vec::<Terms>::new());
        let writing = async {
            let mut ticks = tokio::time::interval(Duration::from_millis(50));
            while stop.run_until_cancelled(ticks.tick()).await.is_some() {
                let mut text = String::new();
                for _ in 0..self.rate.div_ceil(40) {
                    let mut sent = sent.lock().expect("no holder panics");
                    let recent = sent.len().checked_sub(rng.usize(1..200)).map(|place| sent[place].clone());
                    let terms = match (rng.u8(..20), recent) {
                        (0, Some(recent)) => recent,
                        (1, Some(recent)) => Terms { minor: recent.minor + 1, ..recent },
                        _ => terms(format!("s{}", sent.len()), &mut rng),
                    };
                    let mut request = terms.request();
                    request["deadline_seconds"] = if terms.id.ends_with(['0', '5']) { 1 } else { 900 }.into();
                    text += &format!("{request}\n");
                    sent.push(terms);
                }
                input.write_all(text.as_bytes()).await?;
            }
            drop(input);
            anyhow::Ok(())
        };
        let reading = async {
            let mut lines = BufReader::new(output).lines();
            while let Some(line) = lines.next_line().await? {
                let answer: Value = serde_json::from_str(&line)?;
                match answer["line"].as_u64() {
                    Some(line) if answer["error"] == "id_conflict" => {
                        self.claim(
                            sent.lock().expect("no holder panics")[line as usize - 1].clone(),
                            Told::Conflict,
                        );
                    }
                    _ => self.claim_state(&answer),
                }
            }
            Ok(())
        };
        tokio::try_join!(writing, reading).map(drop)
    }

    /// Files, each paid from two terminals at once, one of which is killed.
    async fn files(&self, mut rng: Rng, stop: &CancellationToken) -> Result<()> {
        for number in (0..).take_while(|_| !stop.is_cancelled()) {
            let pace = sleep(Duration::from_secs(4));
            let rows = (0..self.rate * 2).map(|_| terms(String::new(), &mut rng));
            let rows: String =
                rows.map(|row| format!("{},{},{}\n", row.source, row.target, major(row.minor))).collect();
            self.site.write(&format!("b{number}.csv"), format!("from,to,amount\n{rows}"))?;
            let pay =
                format!("batch b{number}.csv --id b{number} --currency USD --yes --allow-repeat --wait 10s");
            let doomed = format!("{pay} --report doomed.csv");
            let killed =
                tokio::time::timeout(Duration::from_millis(rng.u64(..400)), self.site.remit(&doomed));
            let _ = tokio::join!(self.site.remit(&pay), killed);
            let report = std::fs::read_to_string(self.site.folder.join(format!("b{number}.report.csv")))
                .unwrap_or_default();
            for cells in report.lines().skip(1).map(|line| line.split(',').collect::<Vec<_>>()) {
                let minor = cells[4].replace('.', "").parse()?;
                self.claim(
                    Terms { id: cells[1].into(), source: cells[2].into(), target: cells[3].into(), minor },
                    Told::Status(cells[7].into()),
                );
            }
            stop.run_until_cancelled(pace).await;
        }
        Ok(())
    }

    /// A person at a terminal: single transfers, and decisions that race each other and the saga.
    async fn operate(&self, operator: usize, mut rng: Rng, stop: &CancellationToken) -> Result<()> {
        for number in (0..).take_while(|_| !stop.is_cancelled()) {
            let terms = terms(format!("o{operator}-{number}"), &mut rng);
            let transfer = format!(
                "transfer {} {} {} USD --id {}",
                terms.source,
                terms.target,
                major(terms.minor),
                terms.id
            );
            let run = async |command: &str, pause_ms: u64| {
                sleep(Duration::from_millis(pause_ms)).await;
                let command =
                    if command.contains(' ') { command.into() } else { format!("{command} {}", terms.id) };
                let ran = self.site.remit(&format!("{command} --json --wait 5s")).await;
                self.claim_answer(
                    &terms,
                    command.split(' ').next().unwrap_or_default(),
                    ran.code,
                    &ran.json(),
                );
            };
            match rng.u8(..5) {
                0 => drop(tokio::join!(run(&transfer, 0), run(&transfer, 0))),
                1 => drop(tokio::join!(run(&transfer, 0), run("cancel", rng.u64(..150)))),
                2 => {
                    let delayed = format!("{transfer} --delay 1s");
                    tokio::join!(run(&delayed, 0), run("cancel", rng.u64(900..1400)));
                }
                3 => {
                    run(&format!("{transfer} --hold 2s"), 0).await;
                    tokio::join!(run("capture", rng.u64(..2200)), run("cancel", rng.u64(..2200)));
                }
                _ => {
                    run(&transfer, 0).await;
                    tokio::join!(run("reverse", 0), run("reverse", rng.u64(..200)));
                }
            }
            sleep(Duration::from_millis(200)).await;
        }
        Ok(())
    }

    pub(super) fn claim_answer(&self, terms: &Terms, verb: &str, exit_code: i32, state: &Value) {
        self.claim_state(state);
        match (verb, exit_code) {
            ("cancel", 0) => self.claim(terms.clone(), Told::Cancelled),
            ("cancel", 3) => self.claim(terms.clone(), Told::TooLateToCancel),
            ("reverse", 0) => self.claim(terms.clone(), Told::Reversed),
            (_, 5) => self.claim(terms.clone(), Told::Conflict),
            _ => {}
        }
    }

    fn claim_state(&self, state: &Value) {
        let (request, text) =
            (&state["request"], |value: &Value| value.as_str().unwrap_or_default().to_owned());
        if let Some(minor) = request["amount"]["amount"].as_i64() {
            let (source, target) = (text(&request["source_account_id"]), text(&request["target_account_id"]));
            self.claim(
                Terms { id: text(&state["transaction_id"]), source, target, minor },
                Told::Status(text(&state["status"])),
            );
        }
    }

    fn claim(&self, terms: Terms, told: Told) {
        self.claims.lock().expect("no holder panics").push((terms, told));
    }
}

/// A third of all ends are on two hot accounts, and a few targets do not exist.
pub(super) fn terms(id: String, rng: &mut Rng) -> Terms {
    let mut account = |count: u32| {
        format!("{}:{}", LEDGERS[rng.usize(..2)], if rng.u8(..3) == 0 { 0 } else { rng.u32(..count) })
    };
    let source = account(ACCOUNTS_EACH);
    let target = std::iter::repeat_with(|| account(ACCOUNTS_EACH + 10))
        .find(|target| *target != source)
        .expect("there are others");
    Terms { id, source, target, minor: rng.i64(1..5000) }
}

fn major(minor: i64) -> String {
    format!("{}.{:02}", minor / 100, minor % 100)
}

pub async fn running_workflows(site: &Site) -> Result<Vec<String>> {
    let running =
        site.temporal_client().await?.list_workflows("ExecutionStatus = 'Running'", Default::default());
    Ok(running.take(200).map_ok(|workflow| workflow.id().to_owned()).try_collect().await?)
}
