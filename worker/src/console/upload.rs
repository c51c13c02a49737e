//! From a file to a batch: upload it, choose its columns, read its preview, and send it.
//!
//! The file's id and every choice are in each page's address or form. So any worker can serve the next
//! step, and what is sent is what was previewed.

use askama::Template;
use axum::{
    extract::{Multipart, multipart::MultipartError},
    response::{IntoResponse, Redirect},
};
use futures::stream;
use remit_domain::{BatchId, Invalid};
use remit_files::{Fault, Field, Kind, Options, Sample};
use remit_service::{
    Error,
    batch::{Checked, Preview},
};
use serde::{
    Deserialize,
    de::value::{Error as FormError, MapDeserializer},
};
use tokio::{
    task::block_in_place,
    time::{Duration, timeout},
};

use super::{
    Fields, Posted, Reply, Trouble, Visit,
    fields::address,
    reply::{go_on, html},
    show::{self, Link, Tone},
};

const UPLOAD_TIME_MAX: Duration = Duration::from_secs(300);

/// Each option for reading a file, and what the form calls it.
const OPTIONS: [(&str, &str); 12] = [
    ("sheet", "Sheet"),
    ("header-lines", "Lines before the first row"),
    ("encoding", "Encoding"),
    ("column", "Columns"),
    ("from", "Pay every row from"),
    ("currency", "Currency of every row"),
    ("ledger", "Ledger of bare names"),
    ("decimal-mark", "Decimal mark"),
    ("hidden-rows", "Hidden rows"),
    ("last-row", "Last row"),
    ("numeric-accounts", "Accounts may be numbers"),
    ("round-as-shown", "Round amounts as shown"),
];

#[derive(Template)]
#[template(path = "columns.html")]
struct Columns<'a> {
    visit: &'a Visit,
    name: String,
    /// As the file is without any column chosen.
    sample: Result<Sample, String>,
    pickers: Vec<Picker>,
}

struct Picker {
    label: &'static str,
    /// Each choice's value and text, and whether it is chosen.
    choices: Vec<(String, String, bool)>,
}

#[derive(Template)]
#[template(path = "preview.html")]
struct PreviewPage<'a> {
    visit: &'a Visit,
    name: String,
    outcome: Outcome,
    back: String,
}

enum Outcome {
    Ready(Box<Preview>),
    Faults(Vec<Fault>, String),
    /// Why, and the address that allows it.
    Repeat(String, String),
    Refused(String),
}

/// The form's token comes before the file, so that nothing is stored without it.
pub async fn store(visit: Visit, mut form: Multipart) -> Reply {
    let cut_short = |_: MultipartError| Invalid("the upload was cut short or too large; try it again".into());
    let storing = async {
        let token = form.next_field().await.map_err(cut_short)?;
        let mut token = token.ok_or_else(|| Invalid("the form is empty".into()))?;
        let mut text = Vec::new();
        while text.len() < 100
            && let Some(chunk) = token.chunk().await.map_err(cut_short)?
        {
            text.extend(chunk);
        }
        drop(token);
        visit.check_form_token(&String::from_utf8_lossy(&text))?;
        let file =
            form.next_field().await.map_err(cut_short)?.ok_or_else(|| Invalid("choose a file".into()))?;
        let (name, _turn) = (file.file_name().unwrap_or("upload").into(), visit.long_turn()?);
        let chunks = stream::try_unfold(file, |mut file| async move {
            Ok(file.chunk().await.map_err(cut_short)?.map(|chunk| (chunk, file)))
        });
        Ok::<_, Trouble>(visit.service().store_upload(&visit.caller, name, chunks).await?)
    };
    let id = timeout(UPLOAD_TIME_MAX, storing)
        .await
        .map_err(|_| Trouble::new(408, "the upload took too long"))??;
    Ok(Redirect::to(&address("batches/columns", [("file", &*id)])).into_response())
}

pub async fn columns(visit: Visit) -> Reply {
    let _turn = visit.long_turn()?;
    let upload = visit.service().upload(&visit.caller, visit.query.get("file")).await?;
    let layout = options(&visit.query, &OPTIONS[..3]).map_err(Error::from);
    let sample = layout.and_then(|layout| block_in_place(|| upload.sample(&layout)));
    let pickers = match &sample {
        Ok(sample) => {
            Kind::Payments.fields().iter().map(|field| picker(*field, sample, &visit.query)).collect()
        }
        Err(_) => Vec::new(),
    };
    let sample = sample.map_err(|error| in_our_words(&error.to_string()));
    Ok(html(&Columns { visit: &visit, name: upload.name, sample, pickers }))
}

pub async fn preview(visit: Visit) -> Reply {
    let (name, checked) = check(&visit, &visit.query).await?;
    let outcome = match checked {
        Ok(checked) => Outcome::Ready(checked.preview().into()),
        Err(Error::File(file) | Error::RowIdsUsed(file)) if !file.faults.is_empty() => {
            let more =
                file.message.lines().last().filter(|line| line.starts_with("  and ")).unwrap_or_default();
            let reworded = |fault: Fault| Fault { message: in_our_words(&fault.message), ..fault };
            Outcome::Faults(file.faults.into_iter().map(reworded).collect(), more.into())
        }
        Err(error @ Error::BatchRepeats { .. }) => Outcome::Repeat(
            show::sentence(&error.to_string()),
            visit.query.address_with(visit.page(), "repeat", "on"),
        ),
        Err(error) => Outcome::Refused(in_our_words(&Trouble::from(error).into_fault()?)),
    };
    let back = visit.query.address_with("batches/columns", "repeat", "");
    Ok(html(&PreviewPage { visit: &visit, name, outcome, back }))
}

pub async fn send(Posted(visit, form): Posted) -> Reply {
    let checked = check(&visit, &form).await?.1?;
    let batch = visit.service().send_batch(&visit.caller, checked).await?;
    go_on(
        &address("batch", [("id", &*batch.batch)]),
        Tone::Good,
        "The batch is stored. You may close this page.",
    )
}

/// The file's name, and what the service says of it.
async fn check(visit: &Visit, fields: &Fields) -> Result<(String, Result<Checked, Error>), Trouble> {
    let (service, _turn) = (visit.service(), visit.long_turn()?);
    let upload = service.upload(&visit.caller, fields.get("file")).await?;
    let checking = async {
        let (id, options): (BatchId, _) = (fields.get("id").parse()?, options(fields, &OPTIONS)?);
        service.check_batch(&visit.caller, upload.input(), id, &options, fields.is("repeat", "on")).await
    };
    let checked = checking.await;
    Ok((upload.name, checked))
}

fn options(fields: &Fields, wanted: &[(&str, &str)]) -> Result<Options, Invalid> {
    let given = fields.0.iter().filter(|(name, _)| wanted.iter().any(|(option, _)| option == name));
    Options::deserialize(MapDeserializer::new(given.cloned()))
        .map_err(|error: FormError| Invalid(error.to_string()))
}

/// The choice that the file's own header makes has no value, so that it is read as it would be anyway.
fn picker(field: Field, sample: &Sample, query: &Fields) -> Picker {
    let found = sample.positions.iter().find(|(own, _)| *own == field).map(|(_, position)| *position);
    let columns = (1..).zip(&sample.header).map(|(position, title)| (Some(position), title.clone()));
    let choices = [(None, "Not in the file".into())].into_iter().chain(columns).map(|(position, text)| {
        let place = position.map(|position| format!("#{position}")).unwrap_or_default();
        let value = if position == found { String::new() } else { format!("{field}={place}") };
        let chosen = query.all("column").into_iter().find(|it| it.starts_with(&format!("{field}=")));
        let is_chosen = value == chosen.unwrap_or_default();
        (value, text, is_chosen)
    });
    let label = match field {
        Field::From => "Payer",
        Field::To => "Payee",
        Field::Amount => "Amount",
        Field::Currency => "Currency",
        Field::Id => "Row’s own id",
        _ => "Memo",
    };
    Picker { label, choices: choices.collect() }
}

fn label(option: &str) -> &'static str {
    OPTIONS.iter().find(|(name, _)| *name == option).map_or("", |(_, label)| label)
}

/// A file's faults name the command's flags, which are fields here.
fn in_our_words(message: &str) -> String {
    let reword = |text: String, (name, label): &(&str, &str)| {
        text.replace(&format!("--{name}"), &format!("“{label}”"))
    };
    show::sentence(&OPTIONS.iter().fold(message.into(), reword))
}
