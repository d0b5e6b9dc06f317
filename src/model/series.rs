/// Where a router counts the canary's requests in Prometheus.
#[derive(Clone, Debug, PartialEq)]
pub struct Series {
    /// A counter of requests.
    pub requests: &'static str,
    /// Its label for the HTTP status.
    pub status_label: &'static str,
    /// The buckets of a latency histogram.
    pub latency: &'static str,
    /// Milliseconds per unit of that histogram.
    pub latency_scale: u32,
    /// Label matchers that pick out the canary. Installations differ, so any one may apply.
    pub matchers: Vec<String>,
}
