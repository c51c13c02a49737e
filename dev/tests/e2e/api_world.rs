//! A world whose worker serves the HTTP API.

use remit_dev::http::{Http, Reply};
use remit_service::{NewKey, Permission};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

use crate::world::{World, ending};

pub const ALL: &str = "read,send,fund,approve,operate";

pub fn key(name: &str, may: &str) -> NewKey {
    let may: Vec<Permission> = may.split(',').filter_map(|permission| permission.parse().ok()).collect();
    NewKey::new(name.into(), may).unwrap()
}

impl World<'_> {
    /// Starts the worker with these settings, and a key for each name with its permissions.
    pub async fn serve<const N: usize>(&mut self, toml: &str, keys: [(&str, &str); N]) -> [Http; N] {
        let keys = keys.map(|(name, may)| key(name, may));
        self.start_worker(&format!("{toml}\n{}", keys.iter().map(NewKey::settings).collect::<String>()))
            .await;
        keys.map(|new| self.worker.as_ref().unwrap().http(&new.key).unwrap())
    }
}

/// From alice to bob, with `more` fields.
pub fn transfer(id: &str, dollars: i64, more: Value) -> Value {
    let mut body = json!(crate::world::request(id, dollars));
    body.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    body
}

/// Waits for an ending as long as the API allows.
pub async fn post(http: &Http, path: &str, body: &Value) -> Reply {
    Reply::to(http.posting(path, body).header("prefer", "wait=60")).await.unwrap()
}

pub async fn send(http: &Http, id: &str, dollars: i64, more: Value) -> Reply {
    post(http, "/v1/transfers", &transfer(id, dollars, more)).await
}

/// `verb` is as `t1/capture`.
pub async fn decide(http: &Http, verb: &str, body: Value) -> Reply {
    post(http, &format!("/v1/transfers/alpha:{verb}"), &body).await
}

/// The HTTP status with a problem's code or a state's ending, as `200 COMPLETED` or `409 id_conflict`.
pub fn told(reply: &Reply) -> String {
    let what = reply.body["code"].as_str().map_or_else(|| ending(&reply.body), Into::into);
    format!("{} {what}", reply.status).trim().into()
}

/// A POST whose headers the worker has accepted, and whose body it waits for.
pub struct HalfSent(BufReader<TcpStream>, String);

impl HalfSent {
    pub async fn start(http: &Http, path: &str, header: &str, body: String) -> Self {
        let (host, length) = (http.base.trim_start_matches("http://"), body.len());
        let mut stream = BufReader::new(TcpStream::connect(host).await.unwrap());
        let head =
            format!("POST {path} HTTP/1.1\r\nhost: {host}\r\n{header}\r\ncontent-length: {length}\r\n");
        stream.write_all(format!("{head}expect: 100-continue\r\n\r\n").as_bytes()).await.unwrap();
        let mut answer = String::new();
        for _ in 0..2 {
            stream.read_line(&mut answer).await.unwrap();
        }
        assert_eq!(answer, "HTTP/1.1 100 Continue\r\n\r\n");
        Self(stream, body)
    }

    /// The status line. On a slow machine the worker may have stopped waiting, and hung up.
    pub async fn finish(mut self) -> String {
        let mut answer = String::new();
        self.0.write_all(self.1.as_bytes()).await.ok();
        self.0.read_line(&mut answer).await.ok();
        answer
    }
}
