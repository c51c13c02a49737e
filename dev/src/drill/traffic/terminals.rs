//! Transfers through Temporal, by `remit stream` and by single commands.

use std::{process::Stdio, sync::Mutex, time::Duration};

use anyhow::{Context, Result};
use fastrand::Rng;
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    join,
};

use super::{Traffic, pause};
use crate::drill::{
    record::Told,
    terms::{Terms, major},
};

impl Traffic<'_> {
    /// With duplicates, conflicts, and deadlines short enough to race the credit.
    pub(super) async fn stream(&self, mut rng: Rng) -> Result<()> {
        let mut stream =
            self.site.cli("stream --wait 20s").stdin(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let (mut input, output) =
            (stream.stdin.take().context("it is piped")?, stream.stdout.take().context("it is piped")?);
        let sent = Mutex::new(Vec::<Terms>::new());
        let writing = async {
            let mut ticks = tokio::time::interval(Duration::from_millis(200));
            while self.stop.run_until_cancelled(ticks.tick()).await.is_some() {
                let mut text = String::new();
                for _ in 0..self.rate.div_ceil(10) {
                    let mut sent = sent.lock().expect("no holder panics");
                    let recent = sent.len().checked_sub(rng.usize(1..200)).map(|place| sent[place].clone());
                    let terms = match (rng.u8(..20), recent) {
                        (0, Some(recent)) => recent,
                        (1, Some(recent)) => Terms { minor: recent.minor + 1, ..recent },
                        _ => Terms::random(format!("s{}", sent.len()), &mut rng).split(&mut rng),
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
                        let terms = sent.lock().expect("no holder panics")[line as usize - 1].clone();
                        self.record().answers.push((terms, Told::Conflict));
                    }
                    _ => self.record().state(&answer),
                }
            }
            Ok(())
        };
        tokio::try_join!(writing, reading).map(drop)
    }

    /// Each transfer has a workflow of its own, which the decisions race.
    pub(super) async fn type_commands(&self, terminal: u32, mut rng: Rng) -> Result<()> {
        for number in self.rounds() {
            let terms = Terms::random(format!("t{terminal}-{number}"), &mut rng);
            let Terms { id, source, target, minor, .. } = &terms;
            let run = async |verb: &str, options: &str, pause_ms: u64| {
                pause(pause_ms).await;
                let subject = match verb {
                    "transfer" => format!("{source} {target} {} USD --id {id}", major(*minor)),
                    _ => id.clone(),
                };
                let ran = self.site.remit(&format!("{verb} {subject} {options} --json --wait 5s")).await;
                self.record().answer(&terms, verb, ran.code, &ran.json());
            };
            match rng.u8(..5) {
                0 => _ = join!(run("transfer", "", 0), run("transfer", "", 0)),
                1 => _ = join!(run("transfer", "", 0), run("cancel", "", rng.u64(..150))),
                2 => _ = join!(run("transfer", "--delay 1s", 0), run("cancel", "", rng.u64(900..1400))),
                3 => {
                    run("transfer", "--hold 2s", 0).await;
                    self.record().will_capture(&terms);
                    join!(run("capture", "", rng.u64(..2200)), run("cancel", "", rng.u64(..2200)));
                }
                _ => {
                    run("transfer", "", 0).await;
                    join!(run("reverse", "", 0), run("reverse", "", rng.u64(..200)));
                }
            }
            pause(400).await;
        }
        Ok(())
    }
}
