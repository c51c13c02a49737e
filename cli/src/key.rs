//! `remit key`

use remit_service::{NewKey, Permission};

use crate::{exit::Exit, output::Output};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a new key once, with its lines for the settings
    New {
        /// The person or service that will hold it. This is stored with whatever the key does
        name: String,
        /// read, send, fund, approve or operate; several with commas
        #[arg(long, required = true, value_delimiter = ',', value_parser = permission)]
        may: Vec<Permission>,
    },
}

pub fn run(Command::New { name, may }: Command, output: Output) -> anyhow::Result<Exit> {
    let new = NewKey::new(name, may)?;
    output.one(&new, format_args!("{}\n\n{}", new.key, new.settings().trim_end()))?;
    say!("The key is stored nowhere, so keep it now. Add the lines under it to each worker's remit.toml.");
    Ok(Exit::DONE)
}

fn permission(text: &str) -> Result<Permission, &'static str> {
    text.parse().map_err(|_| "the permissions are read, send, fund, approve and operate")
}
