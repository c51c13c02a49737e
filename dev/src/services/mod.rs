//! Temporal and PostgreSQL on loopback, with only Rust installed.

mod postgres;
mod programs;
pub(crate) mod temporal;

use anyhow::Result;

pub use postgres::Postgres;
pub use programs::{Programs, home};
pub use temporal::Temporal;

use crate::process::{Scratch, free_port};

/// Servers on free ports, whose data goes when they do.
pub struct Services {
    pub temporal: Temporal,
    pub postgres: Vec<Postgres>,
    pub programs: Programs,
    _scratch: Scratch,
}

impl Services {
    pub async fn start(postgres_servers: usize) -> Result<Self> {
        let (programs, scratch) = (Programs::find_or_install().await?, Scratch::new()?);
        let servers = (0..postgres_servers).map(|number| {
            Postgres::start(&programs, scratch.join(format!("postgres-{number}")), free_port())
        });
        let temporal = Temporal::start(&programs, scratch.join("temporal"), free_port(), free_port());
        let (temporal, postgres) = tokio::try_join!(temporal, futures::future::try_join_all(servers))?;
        Ok(Self { temporal, postgres, programs, _scratch: scratch })
    }
}
