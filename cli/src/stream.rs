//! `remit stream`: one line out for each line in, in the order in which they become known.

use std::io::{self, BufRead, Read, Write};

use futures::{FutureExt, StreamExt, stream::FuturesUnordered};
use remit_domain::{Invalid, Request, State, TransferId};
use remit_service::Code;
use remit_starter::IN_FLIGHT_MAX;
use serde::Serialize;
use tokio::sync::mpsc;

use crate::{context::Context, exit::Exit};

const LINE_BYTES_MAX: u64 = 1 << 16;
const LINES_READ_AHEAD: usize = 1024;

struct Line {
    number: u64,
    id: Option<TransferId>,
    request: Result<Request, Invalid>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Answer {
    State(Box<State>),
    Error { line: u64, transaction_id: Option<TransferId>, error: Code, message: String },
}

pub async fn run(context: &Context) -> anyhow::Result<Exit> {
    context.mention(context.service.check_worker().await?);
    let (sender, mut lines) = mpsc::channel(LINES_READ_AHEAD);
    let reader = std::thread::spawn(move || read_lines(&sender));
    let (mut in_flight, mut text) = (FuturesUnordered::new(), Vec::new());
    loop {
        tokio::select! {
            biased;
            Some(line) = lines.recv(), if in_flight.len() < IN_FLIGHT_MAX => in_flight.push(answer(context, line)),
            Some(first) = in_flight.next() => {
                text.clear();
                for answer in std::iter::once(first).chain(std::iter::from_fn(|| in_flight.next().now_or_never()?)) {
                    serde_json::to_writer(&mut text, &answer)?;
                    text.push(b'\n');
                }
                // Standard output flushes at the last line break.
                io::stdout().write_all(&text)?;
            }
            else => break,
        }
    }
    reader.join().expect("reading does not panic")?;
    Ok(Exit::DONE)
}

async fn answer(context: &Context, line: Line) -> Answer {
    let sent = async { context.service.send_shared(&context.caller, line.request?).await };
    match tokio::task::unconstrained(sent).await {
        Ok(state) => Answer::State(state.into()),
        Err(error) => Answer::Error {
            line: line.number,
            transaction_id: line.id,
            error: error.code(),
            message: error.to_string(),
        },
    }
}

fn read_lines(lines: &mpsc::Sender<Line>) -> io::Result<()> {
    let (mut input, mut bytes) = (io::stdin().lock(), Vec::new());
    for number in 1.. {
        bytes.clear();
        let length = input.by_ref().take(LINE_BYTES_MAX).read_until(b'\n', &mut bytes)? as u64;
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
        let request = match length {
            0 => break,
            LINE_BYTES_MAX if !bytes.ends_with(b"\n") => {
                input.skip_until(b'\n')?;
                Err(Invalid(format!(
                    "the line is longer than {LINE_BYTES_MAX} bytes; write one request on each line"
                )))
            }
            _ if json.is_empty() => continue,
            _ => Request::from_json(json),
        };
        let id = request.as_ref().map_or_else(|_| id_of(json), |request| Some(request.id().clone()));
        if lines.blocking_send(Line { number, id, request }).is_err() {
            break;
        }
    }
    Ok(())
}

/// The id of a request that is otherwise malformed, so that its caller can be found.
fn id_of(json: &[u8]) -> Option<TransferId> {
    let object: serde_json::Value = serde_json::from_slice(json).ok()?;
    object["idempotency_key"].as_str().or(object["transaction_id"].as_str())?.parse().ok()
}
