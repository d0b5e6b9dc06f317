//! The lab's Prometheus.

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::{addresses::PROMETHEUS, http};

pub fn url() -> String {
    format!("http://{PROMETHEUS}")
}

/// The first sample of an instant query, or `None` when no series matches.
pub async fn query(promql: &str) -> Result<Option<f64>> {
    let request =
        http::client()?.get(format!("{}/api/v1/query", url())).query(&[("query", promql)]);
    let answer: Value = request.send().await?.json().await?;
    ensure!(answer["status"] == "success", "Prometheus refused {promql}: {}", answer["error"]);
    let sample = answer["data"]["result"][0]["value"][1].as_str();
    Ok(sample.map(str::parse).transpose()?)
}
