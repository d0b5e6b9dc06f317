//! Instant queries, by Prometheus' HTTP API.

use std::time::Duration;

use serde_json::Value;

use super::http::{Http, Limits, Reply};
use crate::model::{Measurement, MetricQuery, fields, text};

const LIMITS: Limits = Limits { timeout: Duration::from_secs(5), retries: 0, body_bytes: 1 << 20 };

pub async fn measure(http: &Http, query: &MetricQuery) -> Measurement {
    let mut url = query.server.url().clone();
    url.set_path(&format!("{}/api/v1/query", url.path().trim_end_matches('/')));
    url.query_pairs_mut().append_pair("query", &query.query);
    match http.exchange(&query.server, LIMITS, |client| client.get(url.clone())).await {
        Ok(reply) => read(&reply),
        Err(cause) => Measurement::Unavailable(cause),
    }
}

fn read(reply: &Reply) -> Measurement {
    if reply.truncated && reply.status.is_success() {
        return Measurement::BadQuery(
            "its result is over 1 MiB, so aggregate it to one value".to_owned(),
        );
    }
    let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
    if let (400 | 422, Some(error)) = (reply.status.as_u16(), body["error"].as_str()) {
        return Measurement::BadQuery(text::excerpt(error, 200));
    }
    if !reply.status.is_success() || body["status"] != "success" {
        return Measurement::Unavailable(reply.summary());
    }
    let result = &body["data"]["result"];
    let sample = match (body["data"]["resultType"].as_str(), fields::items(result)) {
        (Some("scalar"), _) => result,
        (Some("vector"), []) => return Measurement::NoSeries,
        (Some("vector"), [series]) => &series["value"],
        _ => {
            return Measurement::BadQuery(
                "its result is not one value, so aggregate it".to_owned(),
            );
        }
    };
    match sample[1].as_str().and_then(|number| number.parse::<f64>().ok()) {
        Some(value) if value.is_nan() => Measurement::NotANumber,
        Some(value) => Measurement::Value(value),
        None => Measurement::BadQuery("its result is not a number".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::probe::test_server::{Canned, TestServer};

    async fn measured(status: u16, body: &str) -> Measurement {
        let server = TestServer::replying([Canned::new(status, body)]).await;
        let query = MetricQuery { server: server.endpoint("/prom/"), query: "a+b&c".to_owned() };
        let measurement = measure(&Http::new().unwrap(), &query).await;
        assert_eq!(server.requests()[0].uri, "/prom/api/v1/query?query=a%2Bb%26c");
        measurement
    }

    fn vector(series: &str) -> String {
        format!(r#"{{"status":"success","data":{{"resultType":"vector","result":[{series}]}}}}"#)
    }

    #[tokio::test]
    async fn tells_a_value_from_no_traffic_and_from_no_series() {
        assert_eq!(
            measured(200, &vector(r#"{"value":[1,"99.5"]}"#)).await,
            Measurement::Value(99.5)
        );
        assert_eq!(measured(200, &vector(r#"{"value":[1,"NaN"]}"#)).await, Measurement::NotANumber);
        assert_eq!(measured(200, &vector("")).await, Measurement::NoSeries);
    }

    #[tokio::test]
    async fn tells_a_bad_query_from_an_outage() {
        let refusal = r#"{"status":"error","errorType":"bad_data","error":"parse error"}"#;
        assert_eq!(measured(400, refusal).await, Measurement::BadQuery("parse error".to_owned()));
        assert_eq!(
            measured(503, "busy").await,
            Measurement::Unavailable("HTTP 503: busy".to_owned())
        );
        assert_eq!(
            measured(200, "<html>").await,
            Measurement::Unavailable("HTTP 200: <html>".to_owned())
        );
    }
}
