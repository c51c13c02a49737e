//! What every command has at hand.

use std::{sync::Once, time::Duration};

use remit_service::{Caller, Noted, Notice, Service};
use remit_settings::{Flags, Settings};

use crate::{arguments::operator, output::Output};

pub struct Context {
    pub service: Service,
    /// The login name, for commands that take no `--by`.
    pub caller: Caller,
    pub output: Output,
    said_no_worker: Once,
}

impl Context {
    pub fn new(flags: &Flags, wait: Duration, output: Output) -> anyhow::Result<Self> {
        let caller = operator();
        let service = Service::open(Settings::load(flags)?, wait, &caller)?;
        Ok(Self { service, caller, output, said_no_worker: Once::new() })
    }

    /// Says the notices, and returns the result.
    pub fn heed<T>(&self, noted: Noted<T>) -> T {
        self.mention(noted.notices);
        noted.value
    }

    pub fn mention(&self, notices: impl IntoIterator<Item = Notice>) {
        for notice in notices {
            match notice {
                Notice::NoWorker { task_queue } => self.said_no_worker.call_once(|| {
                    say!("No worker is answering on the task queue {task_queue:?}. Start `remit-worker`, and the work goes on by itself.");
                }),
                notice => say!("warning: {notice}"),
            }
        }
    }

    pub fn link(&self, workflow_id: &str) -> String {
        self.service.settings.temporal.link(workflow_id)
    }
}
