//! Datadog's "Query timeseries points", `GET /api/v1/query`.

use std::time::Duration;

use serde_json::Value;
use url::Url;

use crate::model::{
    Endpoint, Measurement, MetricProvider, MetricQuery, Refusal, Reply, Retry, Sample, Secret,
    Time, fields,
};

/// A rate limit that lasts longer is reported, so that the canary is not left unchecked in silence.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub struct Datadog;

impl MetricProvider for Datadog {
    fn name(&self) -> &'static str {
        "datadog"
    }

    fn default_address(&self) -> Option<&'static str> {
        Some("https://api.datadoghq.com")
    }

    fn needs_secret(&self) -> bool {
        true
    }

    fn authorize(&self, server: Endpoint, secret: &Secret) -> Result<Endpoint, Refusal> {
        let keys =
            [("DD-API-KEY", "datadog_api_key"), ("DD-APPLICATION-KEY", "datadog_application_key")];
        keys.into_iter().try_fold(server, |server, (header, key)| {
            let server = server.with_header(header, &[&secret.required(key)?]);
            server.map_err(|why| secret.unusable(key, why))
        })
    }

    /// A point has to be sent, taken in, and its bucket has to end.
    fn lag(&self) -> Duration {
        Duration::from_secs(120)
    }

    fn url(&self, query: &MetricQuery) -> Url {
        let to = query.now.unix_millis() / 1000;
        let from = to.saturating_sub_unsigned(query.lookback.as_secs().max(1));
        let mut url = query.server.below("api/v1/query");
        url.query_pairs_mut()
            .append_pair("from", &from.to_string())
            .append_pair("to", &to.to_string())
            .append_pair("query", &query.query);
        url
    }

    fn retries(&self) -> u32 {
        2
    }

    fn retry(&self, reply: &Reply<'_>) -> Retry {
        let retry = match (reply.status, reply.seconds("x-ratelimit-reset")) {
            (429, Some(reset)) => Retry::After(reset),
            _ => reply.retry(),
        };
        match retry {
            Retry::After(pause) if pause > LONGEST_PAUSE => Retry::No,
            retry => retry,
        }
    }

    fn read(&self, query: &MetricQuery, reply: &Reply<'_>) -> Measurement {
        let body = reply.json();
        let error = body["errors"][0].as_str().or(body["error"].as_str());
        match (reply.status, body["status"].as_str(), error) {
            (200, Some("ok"), _) => {}
            // A query that does not parse may come back as a 200.
            (200 | 400, _, Some(error)) => return Measurement::BadQuery(reply.quote(error)),
            _ => return Measurement::Unavailable(reply.summary()),
        }
        let sample = |series: &Value| Sample {
            series: reply.quote(series["scope"].as_str().unwrap_or_default()),
            value: newest_whole_point(series, query.now).unwrap_or(f64::NAN),
        };
        Measurement::of(fields::items(&body["series"]).iter().map(sample).collect())
    }
}

/// A point is the start of a bucket, in milliseconds, and a value or null. A bucket that is still
/// filling would make a count look too low.
fn newest_whole_point(series: &Value, now: Time) -> Option<f64> {
    // Editions of the API's reference give this in seconds and in milliseconds. The usual rollups
    // are no whole thousands of seconds.
    let interval = series["interval"].as_f64().unwrap_or_default();
    let bucket = if interval % 1000.0 == 0.0 { interval } else { interval * 1000.0 };
    let has_ended = |start: f64| start + bucket <= now.unix_millis() as f64;
    let points = fields::items(&series["pointlist"]).iter().rev();
    points.filter(|point| point[0].as_f64().is_some_and(has_ended)).find_map(|it| it[1].as_f64())
}
