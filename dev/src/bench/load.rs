//! Closed loops of callers: each sends a transfer, awaits its ending, and sends the next.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, BufWriter, Write},
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use remit_domain::{Money, Request, Status};
use serde::Deserialize;

use super::{ACCOUNTS_EACH, Bench, Figures};
use crate::binaries::binaries;

const WARM_UP: Duration = Duration::from_secs(1);

/// Returns how many transfers completed, with the warm-up's.
pub(super) async fn measure(bench: &Bench<'_>, kind: &str, callers: usize) -> Result<(i64, Figures)> {
    if kind == "stream" {
        return tokio::task::block_in_place(|| stream(bench, callers));
    }
    let client = bench.site.client(Duration::from_secs(60)).await?;
    closed_loop(callers, bench.duration(), async || {
        let state = if kind == "library" {
            client.transfer(request()?).await?
        } else {
            client.transfer_alone(request()?).await?
        };
        ensure!(state.status == Status::Completed, "a transfer is {}", state.status);
        Ok(())
    })
    .await
}

pub(super) async fn closed_loop(
    callers: usize,
    duration: Duration,
    call: impl AsyncFn() -> Result<()>,
) -> Result<(i64, Figures)> {
    let round = async |duration: Duration| {
        let began = Instant::now();
        let caller = async |_| {
            let mut latencies = Vec::new();
            while began.elapsed() < duration {
                let sent = Instant::now();
                tokio::task::unconstrained(call()).await?;
                latencies.push(sent.elapsed());
            }
            anyhow::Ok(latencies)
        };
        anyhow::Ok((try_join_all((0..callers).map(&caller)).await?.concat(), began.elapsed()))
    };
    Ok(figures(round(WARM_UP).await?.0.len(), round(duration).await?))
}

fn stream(bench: &Bench, callers: usize) -> Result<(i64, Figures)> {
    #[derive(Deserialize)]
    struct Answer<'a> {
        transaction_id: &'a str,
        status: Status,
    }

    let mut stream = bench
        .site
        .command(&binaries().remit)
        .arg("stream")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut input = BufWriter::new(stream.stdin.take().context("it is piped")?);
    let mut output = BufReader::with_capacity(1 << 16, stream.stdout.take().context("it is piped")?);
    let mut round = |duration: Duration| {
        let (began, mut in_flight, mut latencies, mut line) =
            (Instant::now(), HashMap::new(), Vec::new(), String::new());
        loop {
            while in_flight.len() < callers && began.elapsed() < duration {
                let request = request()?;
                serde_json::to_writer(&mut input, &request)?;
                input.write_all(b"\n")?;
                in_flight.insert(request.id().to_string(), Instant::now());
            }
            if in_flight.is_empty() {
                return Ok((latencies, began.elapsed()));
            }
            if !output.buffer().contains(&b'\n') {
                input.flush()?;
            }
            line.clear();
            output.read_line(&mut line)?;
            let answer: Answer = serde_json::from_str(&line).with_context(|| line.clone())?;
            ensure!(answer.status == Status::Completed, "{line}");
            latencies
                .push(in_flight.remove(answer.transaction_id).context("an answer came twice")?.elapsed());
        }
    };
    let measured = figures(round(WARM_UP)?.0.len(), round(bench.duration())?);
    drop(input);
    ensure!(stream.wait()?.success(), "remit stream failed");
    Ok(measured)
}

/// One dollar between two accounts drawn at random. The id is random too, which is hardest on the indexes.
pub(super) fn request() -> Result<Request> {
    let account = |ledger: &str| format!("{ledger}:{}", fastrand::u32(..ACCOUNTS_EACH)).try_into();
    let id = format!("{:032x}", fastrand::u128(..)).try_into()?;
    Ok(Request::new(id, account("alpha")?, account("beta")?, Money::new(100, "USD".parse()?)?))
}

fn figures(warm_up: usize, (mut latencies, took): (Vec<Duration>, Duration)) -> (i64, Figures) {
    latencies.sort_unstable();
    let count = latencies.len();
    let percentile_ms = |share: usize| latencies[count * share / 100].as_secs_f64() * 1e3;
    let figures = [
        ("per_second", count as f64 / took.as_secs_f64()),
        ("p50_ms", percentile_ms(50)),
        ("p99_ms", percentile_ms(99)),
        ("slowest_ms", latencies[count - 1].as_secs_f64() * 1e3),
    ];
    ((warm_up + count) as i64, figures.map(|(name, value)| (name.into(), value)).into())
}
