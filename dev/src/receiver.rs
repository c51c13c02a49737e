//! A webhook endpoint that checks signatures and remembers what it was sent.

use std::{
    io,
    net::Ipv4Addr,
    sync::{Arc, Mutex, MutexGuard},
};

use axum::{
    Router,
    extract::State,
    http::{HeaderMap, StatusCode, header::RETRY_AFTER},
    response::{IntoResponse, Response},
    routing::post,
};
use serde::Deserialize;
use standardwebhooks::{HEADER_WEBHOOK_ID, Webhook};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::process::free_port;

pub const SECRET: &str = "whsec_b25seS1mb3ItbG9jYWwtdGVzdHMtb2YtcmVtaXQ=";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Delivery {
    pub event_id: String,
    pub kind: String,
    pub transaction_id: String,
    pub status: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Mood {
    #[default]
    Accepts,
    Refuses,
    /// Refuses with this status and this `Retry-After`.
    Answers(u16, &'static str),
    /// Takes the delivery, and never answers.
    Hangs,
}

#[derive(Default)]
pub struct Inbox {
    pub deliveries: Vec<Delivery>,
    pub mood: Mood,
}

pub struct Receiver {
    port: u16,
    inbox: Arc<Mutex<Inbox>>,
    _serving: AbortOnDropHandle<io::Result<()>>,
}

#[derive(Deserialize)]
struct Event {
    #[serde(rename = "type")]
    kind: String,
    data: Data,
}

#[derive(Deserialize)]
struct Data {
    transaction_id: String,
    status: String,
}

impl Receiver {
    pub async fn start() -> io::Result<Self> {
        let (port, inbox) = (free_port(), Arc::default());
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        let routes = Router::new().route("/", post(receive)).with_state(Arc::clone(&inbox));
        Ok(Self {
            port,
            inbox,
            _serving: AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, routes).into_future())),
        })
    }

    /// The part of `remit.toml` that sends events here.
    pub fn settings(&self) -> String {
        format!("[webhook]\nurl = \"http://127.0.0.1:{}/\"\nsecret = \"{SECRET}\"\n", self.port)
    }

    pub fn inbox(&self) -> MutexGuard<'_, Inbox> {
        self.inbox.lock().expect("no holder panics")
    }
}

async fn receive(State(inbox): State<Arc<Mutex<Inbox>>>, headers: HeaderMap, body: String) -> Response {
    let is_signed =
        Webhook::new(SECRET).is_ok_and(|webhook| webhook.verify(body.as_bytes(), &headers).is_ok());
    let (true, Ok(Event { kind, data })) = (is_signed, serde_json::from_str(&body)) else {
        return StatusCode::BAD_REQUEST.into_response();
    };
    let event_id = String::from_utf8_lossy(headers[HEADER_WEBHOOK_ID].as_bytes()).into();
    let mood = {
        let mut inbox = inbox.lock().expect("no holder panics");
        match inbox.mood {
            Mood::Refuses => return StatusCode::SERVICE_UNAVAILABLE.into_response(),
            Mood::Answers(status, retry_after) => {
                let status = StatusCode::from_u16(status).expect("it is a status");
                return (status, [(RETRY_AFTER, retry_after)]).into_response();
            }
            Mood::Accepts | Mood::Hangs => {}
        }
        inbox.deliveries.push(Delivery {
            event_id,
            kind,
            transaction_id: data.transaction_id,
            status: data.status,
        });
        inbox.mood
    };
    if mood == Mood::Hangs {
        std::future::pending::<()>().await;
    }
    StatusCode::NO_CONTENT.into_response()
}
