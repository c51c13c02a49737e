//! What a caller should know beside a result.

use serde::Serialize;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, thiserror::Error)]
#[serde(tag = "notice", rename_all = "snake_case")]
pub enum Notice {
    #[error("no worker is answering on the task queue {task_queue:?}")]
    NoWorker { task_queue: String },
    /// A ledger that is down may have the same id.
    #[error("{outage}; taking this to mean {transfer}")]
    Assumed { transfer: String, outage: String },
    #[error("{outage}. The decision is stored, and a worker will carry it out.")]
    NotWoken { outage: String },
}

/// Its JSON is that of the value.
#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
pub struct Noted<T> {
    pub value: T,
    #[serde(skip)]
    pub notices: Vec<Notice>,
}

impl<T> From<T> for Noted<T> {
    fn from(value: T) -> Self {
        Self { value, notices: Vec::new() }
    }
}
