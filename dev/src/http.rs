//! Calling the HTTP API as an application does.

use anyhow::Result;
use reqwest::{Method, RequestBuilder, header::HeaderMap};
use serde_json::Value;

/// Cheap to clone. Clones share their connections.
#[derive(Clone)]
pub struct Http {
    pub client: reqwest::Client,
    /// Such as `http://127.0.0.1:8480`.
    pub base: String,
    pub key: String,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    /// Null if it is not JSON.
    pub body: Value,
}

impl Http {
    pub fn new(port: u16, key: &str) -> Result<Self> {
        crate::choose_tls_provider();
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
        Ok(Self { client, base: format!("http://127.0.0.1:{port}"), key: key.into() })
    }

    pub fn with_key(&self, key: &str) -> Self {
        Self { key: key.into(), ..self.clone() }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.base)).bearer_auth(&self.key)
    }

    pub fn posting(&self, path: &str, body: &impl serde::Serialize) -> RequestBuilder {
        let body = serde_json::to_vec(body).expect("a body is plain data");
        self.request(Method::POST, path).header("content-type", "application/json").body(body)
    }

    pub async fn get(&self, path: &str) -> Result<Reply> {
        Reply::to(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: &impl serde::Serialize) -> Result<Reply> {
        Reply::to(self.posting(path, body)).await
    }
}

impl Reply {
    pub async fn to(request: RequestBuilder) -> Result<Self> {
        let response = request.send().await?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Ok(Self {
            status,
            headers,
            body: serde_json::from_slice(&response.bytes().await?).unwrap_or_default(),
        })
    }

    /// The transfer's state, which a problem holds as a field.
    pub fn state(&self) -> &Value {
        self.body.get("state").unwrap_or(&self.body)
    }
}
