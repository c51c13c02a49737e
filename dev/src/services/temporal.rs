//! Temporal's development server with its UI, on a file, with full durability.

use std::{fs, path::PathBuf, process::Command, time::Duration};

use anyhow::{Context, Result, ensure};
use nix::sys::signal::Signal;
use temporalio_client::{Client, ClientOptions, ConnectionOptions, Url, tonic::IntoRequest};
use temporalio_common::protos::temporal::api::workflowservice::v1::{
    DescribeNamespaceRequest, RegisterNamespaceRequest,
};

use super::Programs;
use crate::{
    eventually,
    process::{Process, free_port, is_free},
};

/// With its stock settings the server adds 50 ms to each hop of a workflow.
const SETTINGS: [&str; 5] = [
    "history.transferProcessorMaxPollRPS=2000",
    "system.enableActivityEagerExecution=true",
    "matching.numTaskqueueReadPartitions=1",
    "matching.numTaskqueueWritePartitions=1",
    "frontend.enableServerVersionCheck=false",
];

pub struct Temporal {
    pub port: u16,
    pub ui_port: u16,
    pub program: PathBuf,
    folder: PathBuf,
    process: Option<Process>,
}

impl Temporal {
    /// Starts on the data in `folder`, which is made if it is not there.
    pub async fn start(programs: &Programs, folder: PathBuf, port: u16, ui_port: u16) -> Result<Self> {
        ensure!(
            is_free(port) && is_free(ui_port),
            "port {port} or {ui_port} is taken; is another Temporal running?"
        );
        let mut server = Self { port, ui_port, program: programs.path("temporal")?, folder, process: None };
        server.restart().await?;
        Ok(server)
    }

    pub fn crash(&mut self) {
        self.process = None;
    }

    /// Loses every workflow. The server is left down.
    pub fn wipe(&mut self) -> Result<()> {
        self.crash();
        Ok(fs::remove_dir_all(&self.folder)?)
    }

    pub async fn restart(&mut self) -> Result<()> {
        self.crash();
        fs::create_dir_all(&self.folder)?;
        let mut server = Command::new(&self.program);
        server.args([
            "server",
            "start-dev",
            "--ip",
            "127.0.0.1",
            "--log-level",
            "error",
            "--db-filename",
            "temporal.db",
        ]);
        server.args(["--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=FULL"]);
        for (flag, port) in
            [("--port", self.port), ("--ui-port", self.ui_port), ("--metrics-port", free_port())]
        {
            server.args([flag, &port.to_string()]);
        }
        server
            .args(SETTINGS.iter().flat_map(|setting| ["--dynamic-config-value", setting]))
            .current_dir(&self.folder);
        let log = self.folder.join("log");
        self.process = Some(Process::spawn(&mut server, &log, Signal::SIGKILL)?);
        self.await_namespace("default").await.with_context(|| fs::read_to_string(log).unwrap_or_default())
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn ui_url(&self) -> String {
        format!("http://127.0.0.1:{}", self.ui_port)
    }

    pub async fn create_namespace(&self, name: &str) -> Result<()> {
        let retention = Duration::from_secs(24 * 3600).try_into().ok();
        let request = RegisterNamespaceRequest {
            namespace: name.into(),
            workflow_execution_retention_period: retention,
            ..Default::default()
        };
        connect(&self.address(), name)
            .await?
            .connection()
            .workflow_service()
            .register_namespace(request.into_request())
            .await?;
        self.await_namespace(name).await
    }

    async fn await_namespace(&self, name: &str) -> Result<()> {
        let address = self.address();
        eventually("Temporal", Duration::from_secs(90), async || {
            let request = DescribeNamespaceRequest { namespace: name.into(), ..Default::default() };
            let mut service = connect(&address, name).await.ok()?.connection().workflow_service();
            service.describe_namespace(request.into_request()).await.ok().map(drop)
        })
        .await
    }
}

pub fn connection_options(address: &str) -> Result<ConnectionOptions> {
    Ok(ConnectionOptions::new(Url::parse(&format!("http://{address}"))?).identity("remit-dev").build())
}

pub async fn connect(address: &str, namespace: &str) -> Result<Client> {
    Ok(Client::connect(connection_options(address)?, ClientOptions::new(namespace).build()).await?)
}
