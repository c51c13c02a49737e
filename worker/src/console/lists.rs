//! The search box, and the lists of transfers and of events.

use askama::Template;
use axum::response::{IntoResponse, Redirect};
use remit_domain::{Invalid, Metadata, Status};
use remit_service::{Filter, Matches, OPEN, Page, Permission, Queue, Undelivered};

use super::{
    Fields, PAGE_ROWS, Posted, Reply, Trouble, Visit,
    accounts::AccountRow,
    fields::address,
    reply::{go_on, html},
    show::{self, Link, Pages, Tone, TransferRow},
};

const STATUSES: [(&str, &str); 5] = [
    ("open", "Open"),
    ("manual_review", "In review"),
    ("completed", "Paid"),
    ("compensated", "Refunded or reversed"),
    ("failed", "Refused"),
];

#[derive(Template)]
#[template(path = "search.html")]
struct Search<'a> {
    visit: &'a Visit,
    transfers: Vec<TransferRow>,
    accounts: Vec<AccountRow>,
    others: Vec<(&'static str, Vec<Link>)>,
    outages: Vec<String>,
}

#[derive(Template)]
#[template(path = "transfers.html")]
struct Transfers<'a> {
    visit: &'a Visit,
    transfers: Vec<TransferRow>,
    pages: Pages,
    fault: Option<String>,
}

#[derive(Template)]
#[template(path = "stuck.html")]
struct Stuck<'a> {
    visit: &'a Visit,
    transfers: Vec<TransferRow>,
    pages: Pages,
}

#[derive(Template)]
#[template(path = "events.html")]
struct Events<'a> {
    visit: &'a Visit,
    events: Vec<Undelivered>,
    pages: Pages,
    may_resend: bool,
}

/// Goes straight to what it finds, if that is one thing.
pub async fn search(visit: Visit) -> Reply {
    let Matches { transfers, batches, accounts, metadata, outages } =
        visit.service().look_for(&visit.caller, visit.query.get("q")).await?;
    let transfers = TransferRow::all(&visit, transfers);
    let accounts: Vec<_> = accounts.iter().map(AccountRow::new).collect();
    let with = |pair: String| Link::new(&pair, address("transfers", [("meta", &*pair)]));
    let mut others = vec![
        ("Batches", batches.iter().map(|id| Link::to("batch", id)).collect::<Vec<_>>()),
        ("Transfers with this metadata", metadata.iter().map(Metadata::to_string).map(with).collect()),
    ];
    others.retain(|(_, links)| !links.is_empty());
    let links = transfers.iter().map(|row| &row.name).chain(accounts.iter().map(|row| &row.name));
    let links: Vec<_> = links.chain(others.iter().flat_map(|(_, links)| links)).collect();
    if let ([Link { to: Some(only), .. }], []) = (&links[..], &outages[..]) {
        return Ok(Redirect::to(only).into_response());
    }
    Ok(html(&Search { visit: &visit, transfers, accounts, others, outages }))
}

pub async fn transfers(visit: Visit) -> Reply {
    let listing = async {
        let (filter, after) = (filter(&visit.query)?, visit.query.cursor());
        Ok::<_, Trouble>(visit.service().transfers(&visit.caller, &filter, after.as_ref(), PAGE_ROWS).await?)
    };
    let (Page { data, next }, fault) = match listing.await {
        Ok(page) => (page, None),
        Err(trouble) => (Page { data: Vec::new(), next: None }, Some(trouble.into_fault()?)),
    };
    let (transfers, pages) = (TransferRow::all(&visit, data), Pages::new(&visit, next));
    Ok(html(&Transfers { visit: &visit, transfers, pages, fault }))
}

pub async fn stuck(visit: Visit) -> Reply {
    let page =
        visit.service().queue(&visit.caller, Queue::Stuck, visit.query.cursor().as_ref(), PAGE_ROWS).await?;
    let (transfers, pages) = (TransferRow::all(&visit, page.data), Pages::new(&visit, page.next));
    Ok(html(&Stuck { visit: &visit, transfers, pages }))
}

pub async fn events(visit: Visit) -> Reply {
    let page = visit.service().events(&visit.caller, visit.query.cursor().as_ref(), PAGE_ROWS).await?;
    let (pages, may_resend) = (Pages::new(&visit, page.next), visit.caller.may(Permission::Operate));
    Ok(html(&Events { visit: &visit, events: page.data, pages, may_resend }))
}

pub async fn resend_events(Posted(visit, _): Posted) -> Reply {
    let page = visit.service().resend_events(&visit.caller, visit.query.cursor().as_ref(), PAGE_ROWS).await?;
    go_on(
        "/console/events",
        Tone::Good,
        format!("{} will be tried now.", show::counted(page.data.len(), "event")),
    )
}

fn filter(query: &Fields) -> Result<Filter, Invalid> {
    let period = query.period()?;
    Ok(Filter {
        statuses: match query.get("status") {
            "" => Vec::new(),
            "open" => OPEN.into(),
            _ => vec![query.choice::<Status>("status")?],
        },
        account: query.optional("account")?,
        batch: query.optional("batch")?,
        metadata: Metadata::parse(query.all("meta").into_iter().filter(|pair| !pair.is_empty()))?,
        since: period.since,
        until: period.until,
    })
}
