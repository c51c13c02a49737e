//! Files that wait to be sent, where every worker can read them.

use std::time::Duration;

use crate::{Error, Ledger};

#[derive(Debug, Clone)]
pub struct UploadPart {
    pub file_name: String,
    pub content: Vec<u8>,
}

impl Ledger {
    pub async fn store_upload(
        &self,
        id: &str,
        by: &str,
        number: i32,
        part: &UploadPart,
    ) -> Result<(), Error> {
        self.transact(async |tx| {
            let store = sqlx::query!(
                "INSERT INTO remit.uploads (id, part, uploaded_by, file_name, content, created_at)
                VALUES ($1, $2, $3, $4, $5, $6)",
                id,
                number,
                by,
                part.file_name,
                part.content,
                tx.now,
            );
            store.execute(&mut *tx.db).await?;
            Ok(())
        })
        .await
    }

    /// Only whoever uploaded it finds it.
    pub async fn upload_part(&self, id: &str, by: &str, number: i32) -> Result<Option<UploadPart>, Error> {
        self.transact(async |tx| {
            let part = sqlx::query_as!(
                UploadPart,
                "SELECT file_name, content FROM remit.uploads WHERE id = $1 AND part = $2 AND uploaded_by = $3",
                id,
                number,
                by,
            );
            Ok(part.fetch_optional(&mut *tx.db).await?)
        })
        .await
    }

    pub async fn delete_uploads_older_than(&self, age: Duration) -> Result<(), Error> {
        self.transact(async |tx| {
            let delete = sqlx::query!("DELETE FROM remit.uploads WHERE created_at < $1", tx.now - age);
            delete.execute(&mut *tx.db).await?;
            Ok(())
        })
        .await
    }
}
