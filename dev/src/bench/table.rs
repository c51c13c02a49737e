//! Collecting figures, and printing their medians.

use super::Figures;

/// The figures of every round, by work.
#[derive(Default)]
pub(super) struct Table(Vec<(String, Vec<Figures>)>);

impl Table {
    pub fn add(&mut self, name: &str, figures: Figures) {
        eprintln!("{}", Self::line(name, &figures));
        match self.0.iter_mut().find(|(known, _)| known == name) {
            Some((_, rounds)) => rounds.push(figures),
            None => self.0.push((name.into(), vec![figures])),
        }
    }

    pub fn print(&self) {
        eprintln!("\nMedians:");
        for (name, rounds) in &self.0 {
            let medians = rounds[0].iter().enumerate().map(|(place, (figure, _))| {
                let mut values: Vec<f64> =
                    rounds.iter().filter_map(|round| Some(round.get(place)?.1)).collect();
                values.sort_by(f64::total_cmp);
                (figure.clone(), values[values.len() / 2])
            });
            println!("{}", Self::line(name, &medians.collect()));
        }
    }

    fn line(name: &str, figures: &Figures) -> String {
        figures
            .iter()
            .fold(format!("{name:34}"), |line, (figure, value)| format!("{line} {figure}={value:.1}"))
    }
}
