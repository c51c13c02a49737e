//! What needs a person now.

use askama::Template;
use remit_service::{BATCHES_COUNTED_MAX, EVENTS_COUNTED_MAX, Overview};

use super::{
    Reply, Visit,
    chart::{self, Chart, ENDINGS},
    reply::html,
    show::{self, Amount, Tone},
};

#[derive(Template)]
#[template(path = "overview.html")]
struct Page<'a> {
    visit: &'a Visit,
    overview: &'a Overview,
    summary: String,
    tiles: Vec<Tile>,
    chart: Chart,
    currencies: Vec<(Amount, Vec<(&'static str, String)>)>,
}

struct Tile {
    name: &'static str,
    to: &'static str,
    count: String,
    remark: String,
    tone: Tone,
}

pub async fn show(visit: Visit) -> Reply {
    let overview = visit.service().overview(&visit.caller).await?;
    let tiles = tiles(&overview);
    let needs_a_person = overview.outages.len() + overview.slow_services.len() > 0
        || tiles.iter().any(|tile| tile.tone != Tone::Calm);
    let summary = format!(
        "{} {} open.",
        if needs_a_person { "What needs a person now." } else { "Nothing needs a person now." },
        show::counted(overview.open, "transfer") + if overview.open == 1 { " is" } else { " are" },
    );
    let currencies = overview.currencies.iter().map(|(currency, endings)| {
        let counts =
            ENDINGS.iter().zip(chart::counts(endings)).map(|((name, _), it)| (*name, show::count(it)));
        (Amount::new(*currency, overview.debited_minor[currency]), counts.collect())
    });
    let (chart, currencies) = (Chart::new(&overview.hours), currencies.collect());
    Ok(html(&Page { visit: &visit, overview: &overview, summary, tiles, chart, currencies }))
}

fn tiles(overview: &Overview) -> Vec<Tile> {
    let tile = |name, to, number: i64, tone, remark: &str| Tile {
        name,
        to,
        count: show::count(number),
        remark: remark.into(),
        tone: if number > 0 { tone } else { Tone::Calm },
    };
    let oldest =
        overview.oldest_review.map_or("None waits".into(), |at| format!("Oldest: {}", show::distance(at)));
    let checked = overview
        .reconciled_at
        .map_or("Never checked".into(), |at| format!("Checked {} ago", show::distance(at)));
    let mut events =
        tile("Undelivered events", "/console/events", overview.late_events, Tone::Warn, "Failed or late");
    if overview.late_events >= EVENTS_COUNTED_MAX {
        events.count.push('+');
    }
    let batches = |name, to, number: Option<i64>, remark| match number {
        None => Tile { count: "?".into(), ..tile(name, to, 1, Tone::Warn, "A ledger is down") },
        Some(most) if most >= BATCHES_COUNTED_MAX.into() => {
            Tile { count: format!("{most}+"), ..tile(name, to, most, Tone::Warn, remark) }
        }
        Some(number) => tile(name, to, number, Tone::Warn, remark),
    };
    vec![
        tile("Reviews", "/console/reviews", overview.in_review, Tone::Warn, &oldest),
        batches(
            "Batches to approve",
            "/console/batches?status=awaits_approval",
            overview.batches_to_approve,
            "Above the limit",
        ),
        batches(
            "Paused batches",
            "/console/batches?status=paused",
            overview.paused_batches,
            "To resume or stop",
        ),
        tile("Stuck transfers", "/console/stuck", overview.stuck, Tone::Bad, "For over five minutes"),
        tile("Breaks in the books", "/console/books", overview.breaks, Tone::Bad, &checked),
        events,
    ]
}
