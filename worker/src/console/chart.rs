//! The last day as stacked bars, in a box that is 1,000 high and 10 wide for each hour.

use std::collections::BTreeMap;

use remit_domain::Time;
use remit_service::Endings;

use super::show::{Tone, count};

pub const ENDINGS: [(&str, Tone); 4] =
    [("Paid", Tone::Good), ("Open", Tone::Busy), ("Refunded", Tone::Plain), ("Refused", Tone::Bad)];
const HEIGHT: i64 = 1000;
/// One refusal among a million can still be seen.
const PART_HEIGHT_MIN: i64 = 6;
const HOURS_PER_LABEL: usize = 3;

pub struct Chart {
    pub width: usize,
    /// From the top.
    pub scale: [String; 3],
    pub hours: Vec<String>,
    pub bars: Vec<Bar>,
    pub description: String,
}

pub struct Bar {
    pub x: usize,
    pub title: String,
    pub parts: Vec<Part>,
}

pub struct Part {
    pub tone: Tone,
    pub y: i64,
    pub height: i64,
}

/// In the order of [`ENDINGS`].
pub fn counts(endings: &Endings) -> [i64; 4] {
    [endings.paid, endings.open, endings.refunded, endings.refused]
}

impl Chart {
    pub fn new(hours: &BTreeMap<Time, Endings>) -> Self {
        let label = |hour: &Time| hour.format("%H:%M").to_string();
        let busiest = hours.iter().map(|(hour, endings)| (endings.total(), label(hour))).max();
        let (most, busiest) = busiest.unwrap_or_default();
        let round_numbers = (0..18).flat_map(|power| [2, 4, 6, 8, 10].map(|step| step * 10_i64.pow(power)));
        let top = round_numbers.into_iter().find(|top| *top >= most).unwrap_or(most);
        let bar = |(place, (hour, endings)): (usize, (&Time, &Endings))| {
            let (mut y, mut parts, mut title) = (HEIGHT, Vec::new(), format!("From {} UTC", label(hour)));
            for ((name, tone), number) in ENDINGS.into_iter().zip(counts(endings)).filter(|(_, it)| *it > 0) {
                let height = PART_HEIGHT_MIN.max(number * HEIGHT / top);
                y -= height;
                parts.push(Part { tone, y, height });
                title += &format!("\n{name}: {}", count(number));
            }
            Bar { x: place * 10 + 1, title, parts }
        };
        Self {
            width: hours.len() * 10,
            scale: [top, top / 2, 0].map(count),
            hours: hours.keys().step_by(HOURS_PER_LABEL).map(label).collect(),
            bars: hours.iter().enumerate().map(bar).collect(),
            description: format!(
                "Transfers in each hour. The most were {}, from {busiest} UTC.",
                count(most)
            ),
        }
    }
}
