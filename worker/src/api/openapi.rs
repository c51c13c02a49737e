//! What the OpenAPI document says of every route.

use axum::body::Bytes;
use utoipa::openapi::{
    InfoBuilder, OpenApi, SecurityRequirement,
    security::{Http, HttpAuthScheme, SecurityScheme},
};

const ABOUT: &str = "Moves money between accounts. Amounts are whole numbers of minor units. Only 200 means done: \
    202 is under way, and 422 was not paid. After a 503 or no answer, send the same request again under the same id.";

pub fn finish(mut document: OpenApi) -> Bytes {
    document.info =
        InfoBuilder::new().title("Remit").version(env!("CARGO_PKG_VERSION")).description(Some(ABOUT)).build();
    let components = document.components.get_or_insert_default();
    components.add_security_scheme("key", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    document.security = Some(vec![SecurityRequirement::new("key", [""; 0])]);
    document.to_json().expect("the document is plain data").into()
}
