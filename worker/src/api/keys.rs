//! Following the keys in the settings file, with no restart.

use std::{sync::Arc, time::Duration};

use remit_settings::{Flags, KeyFile};

use super::Api;

pub const READ_EVERY: Duration = Duration::from_millis(500);

/// A change counts once it has been read twice, since a file that is being saved may be half written.
pub async fn follow(api: Arc<Api>, flags: Flags, first: KeyFile) {
    let (mut followed, mut last) = (Ok(first.clone()), Ok(first));
    loop {
        tokio::time::sleep(READ_EVERY).await;
        let flags = flags.clone();
        let read =
            tokio::task::spawn_blocking(move || KeyFile::read(&flags)).await.expect("reading does not panic");
        if read == last && read != followed {
            match (api.keys.follow(read.as_ref().unwrap_or(&KeyFile::default())), &read) {
                (_, Err(error)) => tracing::error!("{error}; no key works until it can be read"),
                (Err(error), _) => tracing::error!("{error}; until that is mended, keys can only be removed"),
                _ => tracing::info!("read the keys again"),
            }
            followed = read.clone();
        }
        last = read;
    }
}
