//! A stand-in fraud service and bank behind a URL. It checks signatures, and a function gives its replies.

use std::{io, net::Ipv4Addr, sync::Arc};

use axum::{
    Router,
    extract::Path,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::post,
    serve::ListenerExt,
};
use standardwebhooks::Webhook;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::{outside::Asked, receiver::SECRET};

/// It stops when this is dropped.
pub struct HttpService {
    pub port: u16,
    _serving: AbortOnDropHandle<io::Result<()>>,
}

impl HttpService {
    pub async fn start<F>(script: impl Fn(Asked) -> F + Send + Sync + 'static) -> io::Result<Self>
    where
        F: Future<Output: IntoResponse> + Send + 'static,
    {
        let shared = Arc::new((script, Webhook::new(SECRET).expect("the secret is base64")));
        let reply = move |Path(path): Path<String>, headers: HeaderMap, body: String| async move {
            let (script, signer) = &*shared;
            if signer.verify(body.as_bytes(), &headers).is_err() {
                return StatusCode::UNAUTHORIZED.into_response();
            }
            let asked = match path.as_str() {
                "check" => serde_json::from_str(&body).map(Asked::CheckFraud).ok(),
                "send" => serde_json::from_str(&body).map(Asked::SendPayout).ok(),
                "fence" => serde_json::from_str(&body).map(Asked::FencePayout).ok(),
                _ => None,
            };
            let Some(asked) = asked else { return StatusCode::BAD_REQUEST.into_response() };
            let response: Response = script(asked).await.into_response();
            response
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let port = listener.local_addr()?.port();
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        let serving = axum::serve(listener, Router::new().route("/{path}", post(reply))).into_future();
        Ok(Self { port, _serving: AbortOnDropHandle::new(tokio::spawn(serving)) })
    }

    /// Allows every transfer and pays every payout, at once.
    pub async fn obliging() -> io::Result<Self> {
        Self::start(|asked| async move {
            match asked {
                Asked::CheckFraud(_) => r#"{"decision": "allow"}"#,
                Asked::SendPayout(_) | Asked::FencePayout(_) => r#"{"outcome": "applied"}"#,
            }
        })
        .await
    }

    /// The `[fraud]` table of `remit.toml`. More of its keys may follow.
    pub fn fraud_settings(&self) -> String {
        format!("[fraud]\nurl = \"http://127.0.0.1:{}/check\"\nsecret = \"{SECRET}\"\n", self.port)
    }

    pub fn rail_settings(&self, rail: &str) -> String {
        format!("[rails.{rail}]\nurl = \"http://127.0.0.1:{}\"\nsecret = \"{SECRET}\"\n", self.port)
    }
}
