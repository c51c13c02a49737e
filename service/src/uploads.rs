//! A file that waits while a person chooses its columns and reads its preview. It is kept in a
//! ledger, since each of those requests may reach another worker.

use std::{io::Write, pin::pin, time::Duration};

use futures::{Stream, StreamExt};
use remit_domain::{Invalid, Note};
use remit_files::{Input, Kind, Options, Sample};
use remit_ledger::UploadPart;
use tempfile::NamedTempFile;

use crate::{Caller, Permission, Result, Service, keys::random_hex};

pub const UPLOAD_BYTES_MAX: usize = 256 << 20;
pub(crate) const UPLOAD_KEPT: Duration = Duration::from_secs(2 * 3600);
/// Every part but the last has this size, so a file that has lost its end is never taken for whole.
const PART_BYTES: usize = 4 << 20;

/// A copy on this machine's disk, until it is dropped.
pub struct Upload {
    pub name: String,
    file: NamedTempFile,
}

impl Upload {
    pub fn input(&self) -> Input<'_> {
        Input { path: self.file.path(), name: Some(&self.name) }
    }

    /// Its header and first rows. This blocks.
    pub fn sample(&self, options: &Options) -> Result<Sample> {
        Ok(remit_files::sample(self.input(), options, Kind::Payments)?)
    }
}

impl Service {
    /// Returns the id under which this caller, and no other, finds it again.
    pub async fn store_upload(
        &self,
        caller: &Caller,
        name: Note,
        chunks: impl Stream<Item = Result<impl AsRef<[u8]>>>,
    ) -> Result<String> {
        caller.require(Permission::Send)?;
        let (ledger, id, mut chunks) = (self.first_ledger()?, random_hex()?, pin!(chunks));
        let (mut part, mut number) = (UploadPart { file_name: name.to_string(), content: Vec::new() }, 0);
        while let Some(chunk) = chunks.next().await {
            part.content.extend(chunk?.as_ref());
            if number as usize * PART_BYTES + part.content.len() > UPLOAD_BYTES_MAX {
                let cause = format!("is larger than {} MB; split it", UPLOAD_BYTES_MAX >> 20);
                return Err(Invalid::new("file", &name, cause).into());
            }
            while part.content.len() >= PART_BYTES {
                let rest = part.content.split_off(PART_BYTES);
                ledger.store_upload(&id, &caller.name, number, &part).await?;
                (part.content, number) = (rest, number + 1);
            }
        }
        ledger.store_upload(&id, &caller.name, number, &part).await?;
        Ok(id)
    }

    pub async fn upload(&self, caller: &Caller, id: &str) -> Result<Upload> {
        caller.require(Permission::Send)?;
        let gone = || Invalid("that file is no longer kept; upload it again".into());
        let (id, mut file) = (Note::from(id), tempfile::Builder::new().prefix("upload-").tempfile()?);
        for number in 0.. {
            let part = self.first_ledger()?.upload_part(&id, &caller.name, number).await?.ok_or_else(gone)?;
            file.write_all(&part.content)?;
            if part.content.len() < PART_BYTES {
                return Ok(Upload { name: part.file_name, file });
            }
        }
        unreachable!("a file has a last part")
    }
}
