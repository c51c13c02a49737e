//! Where signed calls go, and what signs them: the webhook, a fraud service or a bank.

use std::{env, fs, path::PathBuf};

use remit_domain::Invalid;
use secrecy::SecretString;
use serde::Deserialize;

use crate::secret;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct WebhookTable {
    url: Option<SecretString>,
    secret: Option<SecretString>,
    secret_file: Option<PathBuf>,
    #[serde(default)]
    pub account_events: bool,
}

#[derive(Debug, Clone)]
pub struct Endpoint {
    /// Whose it is, for messages.
    pub owner: String,
    /// May carry a token, so it is kept as a secret too.
    pub url: SecretString,
    pub(crate) secret: Option<SecretString>,
    pub(crate) secret_file: Option<PathBuf>,
}

impl Endpoint {
    pub(crate) fn webhook(table: &WebhookTable) -> Option<Self> {
        let url = secret("REMIT_WEBHOOK_URL").or(table.url.clone())?;
        let file =
            env::var_os("REMIT_WEBHOOK_SECRET_FILE").filter(|path| !path.is_empty()).map(PathBuf::from);
        let (secret, secret_file) = match (secret("REMIT_WEBHOOK_SECRET"), file) {
            (None, None) => (table.secret.clone(), table.secret_file.clone()),
            from_environment => from_environment,
        };
        Some(Self { owner: "the webhook".into(), url, secret, secret_file })
    }

    /// The secrets, with white space between them. A file is read only now, so that only a worker needs
    /// the right to read it.
    pub fn secrets(&self) -> Result<SecretString, Invalid> {
        let owner = &self.owner;
        match (&self.secret, &self.secret_file) {
            (Some(_), Some(_)) => {
                Err(Invalid(format!("{owner} has both a secret and a secret_file; give one")))
            }
            // The path is not quoted, since it may be a secret in the wrong key.
            (None, Some(path)) => fs::read_to_string(path)
                .map(Into::into)
                .map_err(|error| Invalid(format!("cannot read {owner}'s secret_file: {error}"))),
            (secret, None) => Ok(secret.clone().unwrap_or_default()),
        }
    }
}
