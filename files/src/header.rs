//! Finding the header among a table's first rows, or finding that there is none.

use remit_domain::Invalid;

use crate::{
    SampleRow,
    columns::{Columns, Heading, Shape, title},
    delimited::SEPARATORS,
    written::is_amount,
};

/// How far down a header is looked for.
pub(crate) const SEARCH_ROWS: usize = 50;

/// The best reading of a table's first rows. It is the right one if it has no `problem`.
#[derive(Default)]
pub(crate) struct Header {
    pub columns: Columns,
    pub titles: Vec<String>,
    /// Its first line. Those above are a title.
    pub line: u64,
    /// Rows start after this line.
    pub last_line: u64,
    /// No row of the file names the columns.
    pub is_absent: bool,
    pub problem: Option<Invalid>,
}

impl Header {
    pub fn find(shape: &Shape, rows: &[SampleRow], header_lines: Option<u64>) -> Self {
        let searched = &rows[..rows.len().min(SEARCH_ROWS)];
        let Some(header_lines) = header_lines else {
            let named =
                searched.chunks(1).chain(searched.windows(2)).map(|rows| Self::named(shape, rows, false));
            let positioned = Self::by_position(shape, &[], rows.first());
            return Self::best(named.chain(positioned.problem.is_none().then_some(positioned)));
        };
        let (above, below) = rows.split_at(rows.partition_point(|row| row.line <= header_lines));
        let two = &above[above.len().saturating_sub(2)..];
        let named = two.rchunks(1).chain(two.windows(2)).map(|rows| Self::named(shape, rows, true));
        let positioned = [Self::by_position(shape, &above[above.len().saturating_sub(1)..], below.first())];
        Self { last_line: header_lines, ..Self::best(named.chain(positioned)) }
    }

    /// The first that is right, or else the first of the nearest misses.
    fn best(headers: impl Iterator<Item = Self>) -> Self {
        let mut best = Self { problem: Some(Invalid("it is empty".into())), ..Self::default() };
        for header in headers {
            if header.problem.is_none() {
                return header;
            }
            if header.nearness() > best.nearness() {
                best = header;
            }
        }
        best
    }

    pub fn nearness(&self) -> (bool, usize, usize) {
        // Two rows are a header only if they are wholly one.
        let is_one_row = self.last_line <= self.line && !self.titles.is_empty();
        // Commas are common in cells. Another separator shows that the line was split wrongly.
        let is_whole = |title: &&String| !title.is_empty() && !title.contains(&SEPARATORS[1..]);
        (is_one_row, self.columns.places.len(), self.titles.iter().filter(is_whole).count())
    }

    /// A heading such as `2027` over the amounts is believed only if `is_pointed_out` by the user.
    fn named(shape: &Shape, rows: &[SampleRow], is_pointed_out: bool) -> Self {
        let width = rows.iter().map(|row| row.cells.len()).max().unwrap_or_default();
        let heading =
            |place| rows.iter().filter_map(|row| row.cells.get(place)).map(String::as_str).collect();
        let headings: Vec<Heading> = (0..width).map(heading).collect();
        let (columns, titles) = (shape.columns(&headings), headings.iter().map(title).collect::<Vec<_>>());
        let (line, last_line) = (rows[0].line, rows[rows.len() - 1].line);
        let (name, money) = (shape.kind.name(), shape.kind.money());
        let holds_amount = |place: usize| headings[place].iter().any(|text| is_amount(text));
        let is_data = match columns.place(money) {
            Some(place) => holds_amount(place) && !(is_pointed_out && columns.is_named),
            None => !columns.is_named && (0..width).any(holds_amount),
        };
        let is_by_position = !columns.is_named && !columns.places.is_empty();
        let problem = match (is_by_position, is_data) {
            (true, _) if !columns.problems.is_empty() => Some(lacking(&columns)),
            (true, true) => Some(Invalid(format!(
                "line {line} is the first that looks like a row; correct the lines above it, or give \
                 --header-lines {} if they are a header",
                line - 1
            ))),
            (true, false) => Some(unsure(line)),
            (false, true) => Some(Invalid(format!(
                "line {line} looks like a row, and no header was found; give the columns by position, such \
                 as --column {name}=#1 --column {money}=#2, or --header-lines {line} if it is the header"
            ))),
            (false, false) => mismatch(&columns, &titles),
        };
        Self { columns, titles, line, last_line, is_absent: is_data, problem }
    }

    /// With every needed field given by position, `first` is the first row if it reads as one.
    /// Nothing above it is passed over unless the user has said so.
    fn by_position(shape: &Shape, above: &[SampleRow], first: Option<&SampleRow>) -> Self {
        let Some(first) = first else { return Self::best([].into_iter()) };
        let width = above.iter().chain([first]).map(|row| row.cells.len()).max().unwrap_or_default();
        let titles: Vec<String> = (0..width)
            .map(|place| match above.first().and_then(|row| row.cells.get(place)) {
                Some(heading) if !heading.is_empty() => title(&vec![heading]),
                _ => format!("#{}", place + 1),
            })
            .collect();
        let heading =
            |place| above.iter().filter_map(|row| row.cells.get(place)).map(String::as_str).collect();
        let mut columns = shape.columns(&(0..width).map(heading).collect::<Vec<Heading>>());
        columns.is_named = false;
        let unused = (0..width).filter(|place| columns.places.iter().all(|(_, used)| used != place));
        columns.ignored = unused.map(|place| titles[place].clone()).collect();
        let cell = |field| columns.place(field).and_then(|place| first.cells.get(place));
        // Split at its comma, `ann;1,50` would pay 50 to `ann;1`.
        let is_row = cell(shape.kind.money()).is_some_and(|money| is_amount(money))
            && cell(shape.kind.name()).is_some_and(|name| !name.contains(SEPARATORS));
        let problem = match (columns.problems.is_empty(), is_row) {
            (true, true) => None,
            (true, false) => Some(unsure(first.line)),
            (false, _) if columns.places.is_empty() && !above.is_empty() => {
                return Self::best([].into_iter());
            }
            (false, _) => Some(lacking(&columns)),
        };
        let is_absent = is_row && above.iter().all(|title| title.cells.len() < width);
        let line = above.first().map_or(0, |row| row.line);
        Self { columns, titles, line, last_line: line, is_absent, problem }
    }
}

fn lacking(columns: &Columns) -> Invalid {
    Invalid(format!("it has {}", columns.problems.join(", and ").replace("=HEADER", "=#POSITION")))
}

fn unsure(line: u64) -> Invalid {
    Invalid(format!(
        "line {line} is not a row with its columns in those positions; correct it or them, or give \
         --header-lines with the number of lines before the first row"
    ))
}

pub(crate) fn mismatch(columns: &Columns, titles: &[String]) -> Option<Invalid> {
    if columns.problems.is_empty() {
        return None;
    }
    let seen: Vec<&String> = titles.iter().filter(|title| !title.is_empty()).take(20).collect();
    let is_garbled = seen.iter().any(|title| title.contains('\u{fffd}'));
    let encoding = if is_garbled { "; it is not UTF-8, so give --encoding" } else { "" };
    Some(Invalid(format!("its header {seen:?} has {}{encoding}", columns.problems.join(", and "))))
}
