//! The figures of one run, as a table and as JSON.

use std::{collections::BTreeMap, fmt};

use serde_json::{Value, json};

pub struct Report {
    workload: String,
    size: usize,
    /// Each measure, with a figure for each contender.
    rows: Vec<(String, BTreeMap<&'static str, f64>)>,
}

impl Report {
    pub fn new(workload: String, size: usize) -> Self {
        Self { workload, size, rows: Vec::new() }
    }

    pub fn note(&mut self, contender: &'static str, measure: &str, figure: f64) {
        let figure = (figure * 100.0).round() / 100.0;
        eprintln!("  {contender}: {measure}: {figure}");
        match self.rows.iter_mut().find(|(known, _)| known == measure) {
            Some((_, figures)) => _ = figures.insert(contender, figure),
            None => self.rows.push((measure.to_owned(), [(contender, figure)].into())),
        }
    }

    pub fn json(&self) -> Value {
        let measures: Value =
            self.rows.iter().map(|(measure, figures)| (measure, json!(figures))).collect();
        json!({"workload": self.workload, "size": self.size, "measures": measures})
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let title = format!("{}, {}", self.workload, self.size);
        writeln!(f, "{title:<60}{:>12}{:>12}", "Penstock", "Upstream")?;
        self.rows.iter().try_for_each(|(measure, figures)| {
            let [ours, theirs] = ["penstock", "upstream"]
                .map(|who| figures.get(who).map_or("-".to_owned(), f64::to_string));
            writeln!(f, "{measure:<60}{ours:>12}{theirs:>12}")
        })
    }
}
