//! Which of a file's rows count. Each is held back until the next, because the last may be a total.

use remit_domain::Invalid;
use serde::Serialize;

use crate::{
    Error, Faults, HiddenRows, Input, Kind, LastRow, Lines, Options, ROWS_MAX,
    amount::{Amount, Amounts, format_minor},
    cells::Record,
    columns::Shape,
    table,
    totals::{Label, Sums, Tally},
};

/// What was read, beside the rows themselves.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Outline {
    /// Those that were handed over.
    pub rows: u64,
    pub ignored_columns: Vec<String>,
    pub zero_lines: Lines,
    pub hidden_lines_skipped: Lines,
    pub hidden_lines_included: Lines,
    pub rounded_lines: Lines,
    /// The control totals, which all matched.
    pub total_lines: Lines,
}

impl Outline {
    /// What a person must be told before the file is acted on, in sentences.
    pub fn notes(&self) -> Vec<String> {
        let columns = Some(&self.ignored_columns).filter(|columns| !columns.is_empty());
        let lines = [
            ("Skipped for an amount of zero", &self.zero_lines),
            ("Hidden, and skipped", &self.hidden_lines_skipped),
            ("Hidden, but included", &self.hidden_lines_included),
            ("Rounded as shown", &self.rounded_lines),
            ("Checked as a control total", &self.total_lines),
        ];
        let lines = lines
            .iter()
            .filter(|(_, lines)| !lines.is_empty())
            .map(|(what, lines)| format!("{what}: {lines}."));
        columns.map(|columns| format!("Columns not used: {columns:?}.")).into_iter().chain(lines).collect()
    }
}

pub(crate) fn read<T>(
    input: Input,
    options: &Options,
    kind: Kind,
    mut parse: impl FnMut(&Record, Result<Amount, Invalid>) -> Result<T, Invalid>,
    mut take: impl FnMut(u64, T) -> Result<(), Invalid>,
) -> Result<Outline, Error> {
    let shape = Shape::new(kind, options)?;
    let (mut amounts, mut rows) = (Amounts::new(input.path, options, &shape), 0);
    let (faults, outline, tally) = Default::default();
    let mut reading = Reading { options, kind, take: &mut take, held: None, faults, outline, tally };
    let ignored_columns = table::each_record(input.path, options, &shape, &mut |line, record| {
        rows += 1;
        if rows > ROWS_MAX {
            return Err(Invalid(format!("it has more than {ROWS_MAX} rows; split it")));
        }
        match record {
            Ok(record) => reading.add(&record, amounts.read(&record), &mut parse),
            Err(fault) => reading.faults.add(line, fault),
        }
        Ok(())
    });
    let ignored_columns = ignored_columns.map_err(|cause| Error::unreadable(input, cause))?;
    reading.finish();
    let Reading { faults, outline, .. } = reading;
    faults.into_result(input)?;
    if options.last_row == Some(LastRow::Total) && outline.total_lines.is_empty() {
        return Err(
            Invalid(format!("{} does not end in a total; leave out --last-row", input.quoted())).into()
        );
    }
    // A bank may have paid nothing in a period.
    if outline.rows == 0 && kind != Kind::Statement {
        let why = if rows == 0 { "" } else { " but those that are skipped" };
        return Err(Invalid(format!("{} has no rows{why}", input.quoted())).into());
    }
    Ok(Outline { ignored_columns, ..outline })
}

struct Reading<'a, T> {
    options: &'a Options,
    kind: Kind,
    take: &'a mut dyn FnMut(u64, T) -> Result<(), Invalid>,
    held: Option<Held<T>>,
    tally: Tally,
    faults: Faults,
    outline: Outline,
}

struct Held<T> {
    line: u64,
    label: Label,
    amount: Result<Amount, Invalid>,
    above: Sums,
    value: Result<T, Invalid>,
}

impl<T> Reading<'_, T> {
    fn add(
        &mut self,
        record: &Record,
        amount: Result<Amount, Invalid>,
        parse: &mut impl FnMut(&Record, Result<Amount, Invalid>) -> Result<T, Invalid>,
    ) {
        let (line, label, known) = (record.line, Label::of(record, self.kind), amount.as_ref().ok());
        let above = known.map(|amount| self.tally.sums(amount.currency)).unwrap_or_default();
        if label == Label::Total || (label == Label::Blank && is_sum_of_several(&amount, above)) {
            self.release();
            return self.check_total(line, amount, above);
        }
        if let Some(amount) = known {
            self.tally.add(amount, record.is_hidden);
            if amount.rounding != 0.0 {
                self.outline.rounded_lines.add(line);
            }
            if amount.minor == 0 && self.kind != Kind::Openings {
                // The row before it must not be taken for the total that was promised.
                if self.options.last_row == Some(LastRow::Total) {
                    self.release();
                }
                return self.outline.zero_lines.add(line);
            }
        }
        match self.options.hidden_rows {
            _ if !record.is_hidden => {}
            Some(HiddenRows::Include) => self.outline.hidden_lines_included.add(line),
            Some(HiddenRows::Skip) => return self.outline.hidden_lines_skipped.add(line),
            None => {
                let fault =
                    "it is hidden; show or delete it, or give --hidden-rows include or --hidden-rows skip";
                return self.faults.add(line, fault);
            }
        }
        self.release();
        let value = match self.outline.total_lines.ranges.last() {
            Some((_, total)) => {
                Err(Invalid(format!("it comes after the total on line {total}; delete one of the two")))
            }
            None => parse(record, amount.clone()),
        };
        self.held = Some(Held { line, label, amount, above, value });
    }

    /// Hands over the row that was held, since it is not the last.
    fn release(&mut self) {
        let Some(Held { line, label, value, .. }) = self.held.take() else { return };
        let like_total = "it looks like a row of totals; delete it, or write its account as ledger:account";
        let value = if label == Label::LikeTotal { Err(Invalid(like_total.into())) } else { value };
        match value.and_then(|value| (self.take)(line, value)) {
            Ok(()) => self.outline.rows += 1,
            Err(fault) => self.faults.add(line, fault),
        }
    }

    fn finish(&mut self) {
        let Some(last) = self.held.take() else { return };
        let is_sum = match (last.label, &last.amount) {
            (Label::LikeTotal, Ok(amount)) => last.above.rows_making(amount).is_some(),
            (Label::Real, _) => false,
            _ => is_sum_of_several(&last.amount, last.above),
        };
        self.held = match self.options.last_row {
            Some(LastRow::Total) => return self.check_total(last.line, last.amount, last.above),
            Some(LastRow::Real) => Some(Held { label: Label::Real, ..last }),
            None if is_sum => {
                let fault = "its amount is the sum of the rows above; give --last-row total if it is their \
                             total, or --last-row real if it is a row like them";
                return self.faults.add(last.line, fault);
            }
            None => Some(last),
        };
        self.release();
    }

    fn check_total(&mut self, line: u64, amount: Result<Amount, Invalid>, above: Sums) {
        match amount {
            Ok(amount) if above.rows_making(&amount).is_some() => self.outline.total_lines.add(line),
            // The sum lacks the rows that could not be read, and the file is refused for those.
            Ok(_) if !self.faults.is_empty() => {}
            Ok(amount) => {
                let [total, sum] =
                    [amount.minor.into(), above.all.minor].map(|minor| format_minor(minor, amount.currency));
                let fault = format!(
                    "it is a total of {total}, but the rows above add up to {sum}; correct the rows or the total"
                );
                self.faults.add(line, fault);
            }
            Err(fault) => self.faults.add(line, fault),
        }
    }
}

/// Two equal rows are no reason for doubt.
fn is_sum_of_several(amount: &Result<Amount, Invalid>, above: Sums) -> bool {
    amount.as_ref().is_ok_and(|amount| above.rows_making(amount).is_some_and(|rows| rows >= 2))
}
