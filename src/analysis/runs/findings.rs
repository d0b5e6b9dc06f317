//! What a run's measurements say against a revision, less those that had no data to go by.

use crate::analysis::Reading;
use crate::api::argo::{AnalysisPhase, AnalysisRunStatus, Measurement};
use crate::base::text;
use crate::object::Object;

pub struct Findings {
    pub metric: String,
    /// Among the measurements that the run has kept.
    pub breaches: usize,
    pub last: Reading,
}

/// For each metric that has been measured.
pub fn findings(run: &Object) -> Vec<Findings> {
    let status: AnalysisRunStatus = run.decode("status").unwrap_or_default();
    let results = status.metric_results.into_iter().filter_map(|result| {
        let finished = result.measurements.iter().filter(|it| it.phase.is_finished());
        let readings: Vec<Reading> = finished.map(|it| read(&result.name, it)).collect();
        let breaches = readings.iter().filter(|it| matches!(it, Reading::Breach(_))).count();
        Some(Findings { last: readings.into_iter().last()?, breaches, metric: result.name })
    });
    results.collect()
}

fn read(metric: &str, measurement: &Measurement) -> Reading {
    let value = measurement.value.as_deref().unwrap_or_default();
    let mut parts = value.split(['[', ']', '{', '}', ',', ' ']);
    let has_data = parts.any(|part| !["", "NaN", "null", "nil", "<nil>"].contains(&part));
    match measurement.phase {
        AnalysisPhase::Successful => Reading::Well,
        AnalysisPhase::Failed if has_data => {
            Reading::Breach(format!("{metric} is {}", text::one_line(value, 200)))
        }
        _ => {
            let why = measurement.message.as_deref().filter(|it| !it.is_empty());
            Reading::Unknown(format!(
                "{metric}: {}",
                text::one_line(why.unwrap_or("no verdict"), 500)
            ))
        }
    }
}
