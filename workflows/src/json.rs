//! Plain JSON payloads, read straight from their bytes.
//!
//! The SDK's converter builds a `serde_json::Value` first, which is slow for a batch, and it fails
//! the workflow task for good on a payload that does not fit.

use serde::{Serialize, de::DeserializeOwned};
use temporalio_common::{
    data_converters::{
        PayloadConversionError, RawValue, SerializationContext, TemporalDeserializable, TemporalSerializable,
    },
    protos::temporal::api::common::v1::Payload,
};

#[derive(Debug, Clone)]
pub struct Json<T>(pub T);

impl<T: Serialize> Json<T> {
    /// As the input of a workflow or a signal. Those take anything, and judge it themselves.
    pub fn raw(&self) -> RawValue {
        RawValue::new(vec![self.payload()])
    }

    fn payload(&self) -> Payload {
        let data = serde_json::to_vec(&self.0).expect("payloads are plain data");
        Payload { metadata: [("encoding".into(), b"json/plain".into())].into(), data, ..Payload::default() }
    }
}

impl<T: Serialize> TemporalSerializable for Json<T> {
    fn to_payload(&self, _: &SerializationContext<'_>) -> Result<Payload, PayloadConversionError> {
        Ok(self.payload())
    }
}

impl<T: DeserializeOwned> TemporalDeserializable for Json<T> {
    fn from_payload(_: &SerializationContext<'_>, payload: Payload) -> Result<Self, PayloadConversionError> {
        serde_json::from_slice(&payload.data)
            .map(Self)
            .map_err(|error| PayloadConversionError::EncodingError(error.into()))
    }
}

/// The bytes of the only argument. With none or several, they are empty and so no valid JSON.
pub(crate) fn bytes(input: &RawValue) -> &[u8] {
    if let [only] = &input.payloads[..] { &only.data } else { &[] }
}
