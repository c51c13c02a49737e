//! Histories of released code must replay on today's, or a deploy would strand transfers in flight.

use std::{fs, path::PathBuf};

use remit_workflows::{MoneyTransfer, MoneyTransferBatch, ReverseTransfer, StoredBatch};
use temporalio_client::{UntypedWorkflow, WorkflowHistory};
use temporalio_sdk::workflow_replayer::{WorkflowReplayer, WorkflowReplayerOptions};

use crate::world::World;

fn folder() -> PathBuf {
    remit_dev::binaries::checkout().join("dev/tests/histories")
}

async fn replay(json: &str) -> anyhow::Result<()> {
    let options = WorkflowReplayerOptions::new()
        .register_workflow::<MoneyTransfer>()?
        .register_workflow::<MoneyTransferBatch>()?
        .register_workflow::<ReverseTransfer>()?
        .register_workflow::<StoredBatch>()?;
    Ok(WorkflowReplayer::new(options.build())?
        .replay_workflow(WorkflowHistory::from_json(json.as_bytes())?)
        .await?)
}

impl World<'_> {
    /// Replays a workflow once it has closed. Its history must be among the saved under `name`;
    /// REMIT_SAVE_HISTORIES=1 saves those that are missing.
    pub async fn replays(&self, name: &str, workflow_id: &str) {
        self.result(workflow_id).await;
        let handle =
            self.temporal_client().await.unwrap().get_workflow_handle::<UntypedWorkflow>(workflow_id);
        let json =
            String::from_utf8(handle.fetch_history(Default::default()).to_json().await.unwrap()).unwrap();
        replay(&json).await.unwrap();
        let path = folder().join(format!("{name}.json"));
        if !path.exists() && std::env::var_os("REMIT_SAVE_HISTORIES").is_some() {
            let mut history = serde_json::from_str(&json).unwrap();
            forget_machine(&mut history);
            fs::write(&path, history.to_string()).unwrap();
        }
        assert!(path.exists(), "save this path's history: REMIT_SAVE_HISTORIES=1 cargo test");
    }
}

fn forget_machine(value: &mut serde_json::Value) {
    match value {
        serde_json::Value::Object(object) => {
            for (name, value) in object {
                match name.as_str() {
                    "identity" => *value = "remit".into(),
                    "task_queue" if value.is_object() => value["name"] = "remit".into(),
                    _ => forget_machine(value),
                }
            }
        }
        serde_json::Value::Array(items) => items.iter_mut().for_each(forget_machine),
        _ => {}
    }
}

#[tokio::test]
async fn saved_histories_replay() {
    let paths: Vec<_> = fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(paths.len() >= 20, "only {} histories are saved", paths.len());
    for path in paths {
        replay(&fs::read_to_string(&path).unwrap())
            .await
            .unwrap_or_else(|error| panic!("{path:?}: {error:#}"));
    }
}

#[tokio::test]
async fn a_history_with_other_steps_does_not_replay() {
    let history = fs::read_to_string(folder().join("completed.json")).unwrap();
    assert!(replay(&history.replace("\"Credit\"", "\"Refund\"")).await.is_err());
}
