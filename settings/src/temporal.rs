//! How to reach Temporal. The address, namespace, TLS and API key are Temporal's standard settings.

use std::{fmt, time::Duration};

use remit_domain::Invalid;
use temporalio_client::{Client, ClientOptions, ConnectionOptions, GrpcCompression};

#[derive(Clone)]
pub struct Temporal {
    pub connection: ConnectionOptions,
    pub namespace: String,
    pub task_queue: String,
    pub ui_url: String,
}

#[derive(Debug, Clone, thiserror::Error)]
#[error(
    "cannot reach Temporal at {address}: {cause}. Start one with `cargo dev` or `temporal server \
     start-dev`, or set TEMPORAL_ADDRESS"
)]
pub struct Unreachable {
    address: String,
    cause: String,
}

impl Temporal {
    pub(crate) fn load(task_queue: String, ui_url: String) -> Result<Self, Invalid> {
        let (connection, client) = ClientOptions::load_from_config(Default::default()).map_err(|error| {
            // A parse error goes on to quote the line, which may hold an API key.
            let error = error.to_string();
            Invalid(format!(
                "Temporal's settings cannot be used: {}",
                error.lines().next().unwrap_or_default()
            ))
        })?;
        Ok(Self::new(connection, client.namespace, task_queue, ui_url))
    }

    pub fn new(
        mut connection: ConnectionOptions,
        namespace: String,
        task_queue: String,
        ui_url: String,
    ) -> Self {
        connection.connect_timeout = Some(Duration::from_secs(5));
        // Compressing a batch costs more time than sending it.
        connection.grpc_compression = GrpcCompression::None;
        Self { connection, namespace, task_queue, ui_url }
    }

    pub async fn connect(&self) -> Result<Client, Unreachable> {
        let connecting =
            Client::connect(self.connection.clone(), ClientOptions::new(&self.namespace).build());
        match tokio::time::timeout(Duration::from_secs(10), connecting).await {
            Ok(connected) => connected.map_err(|error| self.unreachable(&error)),
            Err(elapsed) => Err(self.unreachable(&elapsed)),
        }
    }

    pub fn unreachable(&self, error: &(dyn std::error::Error + 'static)) -> Unreachable {
        let root = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
        Unreachable { address: self.address(), cause: root.to_string() }
    }

    /// The page of a workflow in Temporal's UI.
    pub fn link(&self, workflow_id: &str) -> String {
        let encoded = |text| percent_encoding::utf8_percent_encode(text, PATH_SEGMENT);
        let base = self.ui_url.trim_end_matches('/');
        format!("{base}/namespaces/{}/workflows/{}", encoded(&self.namespace), encoded(workflow_id))
    }

    fn address(&self) -> String {
        let target = &self.connection.target;
        format!(
            "{}:{}",
            target.host_str().unwrap_or_default(),
            target.port_or_known_default().unwrap_or_default()
        )
    }
}

const PATH_SEGMENT: &percent_encoding::AsciiSet =
    &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'_');

/// Leaves out the connection's options, which hold the API key.
impl fmt::Debug for Temporal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Temporal({}, {}, {})", self.address(), self.namespace, self.task_queue)
    }
}
