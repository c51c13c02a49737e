//! Reading a request's body, within limits of size and time.

use std::{io::Write, time::Duration};

use axum::extract::{FromRequest, Request};
use futures::StreamExt;
use remit_domain::Invalid;
use remit_service::Error;
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use tempfile::NamedTempFile;
use tokio::time::timeout;

use super::{Problem, call::AcceptedKey};

const JSON_BYTES_MAX: usize = 64 << 10;
const JSON_TIME_MAX: Duration = Duration::from_secs(10);
const FILE_BYTES_MAX: usize = 256 << 20;
const FILE_TIME_MAX: Duration = Duration::from_secs(300);

/// A JSON object. No body at all is an empty one.
pub struct Object<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for Object<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        let mut bytes = Vec::new();
        copy(request, &mut bytes, JSON_BYTES_MAX, JSON_TIME_MAX).await?;
        let json = match bytes.trim_ascii() {
            [] => b"{}",
            json @ [b'{', ..] => json,
            _ => return Err(Invalid("the body is not a JSON object".into()).into()),
        };
        Ok(Self(serde_json::from_slice(json).map_err(Invalid::from)?))
    }
}

/// An upload, in the OpenAPI document.
#[derive(utoipa::ToSchema)]
#[schema(value_type = String, format = Binary)]
#[expect(dead_code, reason = "only its schema is used")]
pub struct File(Vec<u8>);

/// Keeps an uploaded file on disk, until what is returned is dropped.
pub async fn upload(request: Request) -> Result<NamedTempFile, Problem> {
    let mut file = tempfile::Builder::new().prefix("upload-").tempfile().map_err(Error::from)?;
    copy(request, &mut file, FILE_BYTES_MAX, FILE_TIME_MAX).await?;
    Ok(file)
}

/// For an optional field whose absence means "all". A `null` there is more likely a sum gone wrong.
pub fn never_null<'de, D: Deserializer<'de>, T: Deserialize<'de>>(field: D) -> Result<Option<T>, D::Error> {
    T::deserialize(field).map(Some)
}

/// Every body is read here, and counts only if its key is still good once it has arrived.
async fn copy(
    mut request: Request,
    to: &mut impl Write,
    bytes_max: usize,
    time_max: Duration,
) -> Result<(), Problem> {
    let key: AcceptedKey = request.extensions_mut().remove().ok_or_else(Problem::unauthorized)?;
    let copying = async {
        let (mut chunks, mut left) = (request.into_body().into_data_stream(), bytes_max);
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|_| Invalid("the body was cut short; send it again".into()))?;
            let too_large =
                || Problem::new(413, "too_large", format!("the body has more than {bytes_max} bytes"));
            left = left.checked_sub(chunk.len()).ok_or_else(too_large)?;
            to.write_all(&chunk).map_err(Error::from)?;
        }
        key.check_again()
    };
    let too_slow = |_| Problem::new(408, "too_slow", format!("the body did not arrive within {time_max:?}"));
    timeout(time_max, copying).await.map_err(too_slow)?
}
