//! What the OpenAPI document says of every route.

use axum::body::Bytes;
use remit_domain::{AccountId, BatchId};
use remit_service::Cursor;
use utoipa::{
    PartialSchema,
    openapi::{
        Content, OpenApi, Ref, Required, ResponseBuilder, SecurityRequirement,
        path::{Operation, ParameterBuilder, ParameterIn},
        security::{Http, HttpAuthScheme, SecurityScheme},
    },
};

use super::{Problem, call::Limit, problem::MEDIA_TYPE};

const ABOUT: &str = "Moves money between accounts. Amounts are whole numbers of minor units. Only 200 means done: \
    202 is under way, and 422 was not paid. After a 503 or no answer, send the same request again under the same id.";

#[derive(utoipa::OpenApi)]
#[openapi(info(title = "Remit"), components(schemas(Problem, AccountId, BatchId, Cursor, Limit)))]
pub struct Document;

const PROBLEMS: [(&str, &str); 6] = [
    ("400", "Bad input, or a decision that does not apply"),
    ("401", "No valid key"),
    ("403", "The key may not do this"),
    ("404", "No such transfer, account or batch"),
    ("500", "A ledger has a fault"),
    ("503", "Unreachable or overloaded: send it again under the same id"),
];
const PROBLEMS_OF_CHANGES: [(&str, &str); 4] = [
    ("408", "The body came too slowly"),
    ("409", "The id was used for something else"),
    ("413", "The body is too large"),
    ("422", "Not paid, or too late"),
];
const NAMES: [(&str, &str); 3] = [("batch", "jan"), ("transfer", "alpha:t1"), ("account", "alpha:alice")];

pub fn finish(mut document: OpenApi) -> Bytes {
    document.info.description = Some(ABOUT.into());
    let components = document.components.get_or_insert_default();
    components.add_security_scheme("key", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    document.security = Some(vec![SecurityRequirement::new("key", [""; 0])]);
    for (path, item) in &mut document.paths.paths {
        item.get.iter_mut().for_each(|operation| complete(path, operation, &[]));
        item.post.iter_mut().for_each(|operation| complete(path, operation, &PROBLEMS_OF_CHANGES));
    }
    document.to_json().expect("the document is plain data").into()
}

fn complete(path: &str, operation: &mut Operation, more_problems: &[(&str, &str)]) {
    let responses = &mut operation.responses.responses;
    for (status, meaning) in PROBLEMS.iter().chain(more_problems) {
        let problem = Content::new(Some(Ref::from_schema_name("Problem")));
        let response = ResponseBuilder::new().description(*meaning).content(MEDIA_TYPE, problem);
        responses.insert((*status).into(), response.build().into());
    }
    let text = |name: &str, place, example: &str| {
        ParameterBuilder::new()
            .name(name)
            .parameter_in(place)
            .schema(Some(String::schema()))
            .example(Some(example.into()))
    };
    let parameters = operation.parameters.get_or_insert_default();
    for (name, example) in NAMES.into_iter().filter(|(name, _)| path.contains(&format!("{{{name}}}"))) {
        let parameter = text(name, ParameterIn::Path, example).required(Required::True);
        parameters.insert(
            0,
            parameter
                .description(Some("Percent-encoded. A transfer and an account have their ledger"))
                .build()
                .into(),
        );
    }
    if (path.starts_with("/v1/transfers") || path.starts_with("/v1/batches")) && responses.contains_key("202")
    {
        let meaning = "How many seconds to wait for an ending before a 202: 5 unless given, and 60 at most";
        parameters.push(
            text("Prefer", ParameterIn::Header, "wait=10")
                .required(Required::False)
                .description(Some(meaning))
                .build()
                .into(),
        );
    }
}
