//! A TCP proxy in front of one of our own servers, which makes the network misbehave.

use std::{net::Ipv4Addr, sync::Arc, time::Duration};

use tokio::{
    io::{self, AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};
use tokio_util::task::AbortOnDropHandle;

use crate::process::free_port;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    None,
    /// Connections are closed at once.
    Down,
    /// Nothing passes, and nothing is closed.
    Stalled,
    /// Each request arrives this much later, even if its sender has gone by then.
    Delay(Duration),
    /// Any request reaches the server, and the connection closes before its reply.
    DropReplies,
    /// A commit reaches the server, and the connection closes before its reply.
    DropCommitReplies,
    /// The same for the next step of a transfer, and then `Down`, so that nobody can read whether it held.
    DownAfterStep,
}

pub struct Proxy {
    pub port: u16,
    fault: Arc<watch::Sender<Fault>>,
    _accepting: AbortOnDropHandle<()>,
}

impl Proxy {
    pub async fn start(server_port: u16) -> io::Result<Self> {
        let (port, fault) = (free_port(), Arc::new(watch::Sender::new(Fault::None)));
        let (listener, faults) = (TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?, fault.clone());
        let accepting = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(relay(client, server_port, faults.clone()));
                while connections.try_join_next().is_some() {}
            }
        });
        Ok(Self { port, fault, _accepting: AbortOnDropHandle::new(accepting) })
    }

    pub fn set(&self, fault: Fault) {
        self.fault.send_replace(fault);
    }
}

async fn relay(
    mut client: TcpStream,
    server_port: u16,
    faults: Arc<watch::Sender<Fault>>,
) -> anyhow::Result<()> {
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, server_port)).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let (mut request, mut reply, mut drops_reply) = (vec![0; 1 << 16], vec![0; 1 << 16], false);
    let (mut fault, mut store) = (faults.subscribe(), None);
    loop {
        let (count, is_request) = tokio::select! {
            count = client.read(&mut request) => (count?, true),
            count = server.read(&mut reply) => (count?, false),
        };
        let now = *fault.wait_for(|fault| *fault != Fault::Stalled).await?;
        if drops_reply && !is_request && now == Fault::DownAfterStep {
            faults.send_replace(Fault::Down);
        }
        if count == 0 || now == Fault::Down || (drops_reply && !is_request) {
            return Ok(());
        }
        if !is_request {
            client.write_all(&reply[..count]).await?;
            continue;
        }
        if let Fault::Delay(delay) = now {
            tokio::time::sleep(delay).await;
        }
        let commits = commits(&request[..count], &mut store);
        drops_reply = match now {
            Fault::DropReplies => true,
            Fault::DropCommitReplies => commits,
            Fault::DownAfterStep => commits && request[0] == b'B',
            _ => false,
        };
        server.write_all(&request[..count]).await?;
    }
}

/// Whether this message commits: `COMMIT`, or a call of `remit.store`, which needs none. `store` keeps the
/// name under which the connection has prepared that call.
fn commits(message: &[u8], store: &mut Option<Vec<u8>>) -> bool {
    let mut fields = message.get(5..).unwrap_or_default().split(|byte| *byte == 0);
    match (message[0], fields.next(), fields.next()) {
        (b'P', Some(name), Some(sql)) if String::from_utf8_lossy(sql).contains("FROM remit.store(") => {
            *store = Some(name.into());
            false
        }
        (b'B', _, Some(statement)) => store.as_deref() == Some(statement),
        _ => message.ends_with(b"COMMIT\0"),
    }
}
