//! The spec of an AnalysisRun: made from templates, and read with its arguments in place.

mod arguments;
pub mod conditions;
mod coverage;
mod findings;
mod logs;
mod merge;
mod metric;
mod provider;
pub mod series;

pub use self::findings::findings;
pub use arguments::Arguments;
pub use coverage::{has_data, unmeasured};
pub use logs::{logs, next_measurement};
pub use merge::run_spec;
pub use metric::{Metric, metrics};
pub use provider::Provider;
