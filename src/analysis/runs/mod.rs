//! The spec of an AnalysisRun: made from templates, and read with its arguments in place.

mod arguments;
mod logs;
mod merge;
mod metric;
mod provider;
pub mod request;
pub mod series;

pub use arguments::Arguments;
pub use logs::logs;
pub use merge::run_spec;
pub use metric::{Metric, metrics};
pub use provider::Provider;
