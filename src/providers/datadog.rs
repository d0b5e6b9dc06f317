//! Datadog's "Query timeseries points", `GET /api/v1/query`, and "Query scalar data across
//! multiple products", `POST /api/v2/query/scalar`.

use std::time::Duration;

use serde_json::Value;
use url::Url;

use super::Failure;
use crate::base::{Datum, Refusal, Time, fields};
use crate::http::{
    Bucket, Endpoint, Measurement, MetricProvider, MetricQuery, Reading, Reply, Retry,
};
use crate::object::Secret;

const ADDRESS: &str = "https://api.datadoghq.com";
const API_KEY: &str = "DD-API-KEY";
const APPLICATION_KEY: &str = "DD-APPLICATION-KEY";
/// A rate limit that lasts longer is reported, so that the canary is not left unchecked in silence.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// A point has to be sent, taken in, and its bucket has to end.
pub const LAG: Duration = Duration::from_secs(120);

#[derive(Debug)]
pub struct Datadog;

impl MetricProvider for Datadog {
    fn name(&self) -> &'static str {
        "datadog"
    }

    fn default_address(&self) -> Option<&'static str> {
        Some(ADDRESS)
    }

    fn needs_secret(&self) -> bool {
        true
    }

    fn authorize(&self, server: Endpoint, secret: &Secret) -> Result<Endpoint, Refusal> {
        let keys = [(API_KEY, "datadog_api_key"), (APPLICATION_KEY, "datadog_application_key")];
        keys.into_iter().try_fold(server, |server, (header, key)| {
            let server = server.with_header(header, &[&secret.required(key)?]);
            server.map_err(|why| secret.unusable(key, why))
        })
    }

    fn lag(&self) -> Duration {
        LAG
    }

    fn url(&self, query: &MetricQuery) -> Url {
        series_url(&query.server, &query.query, query.now, query.lookback)
    }

    fn retries(&self) -> u32 {
        2
    }

    fn retry(&self, reply: &Reply) -> Retry {
        let retry = match (reply.status, reply.seconds("x-ratelimit-reset")) {
            (429, Some(reset)) => Retry::After(reset),
            _ => reply.retry(),
        };
        match retry {
            Retry::After(pause) if pause > LONGEST_PAUSE => Retry::No,
            retry => retry,
        }
    }

    fn read(&self, query: &MetricQuery, reply: &Reply) -> Measurement {
        let body = match accepted(reply, |body| body["status"] == "ok") {
            Ok(body) => body,
            Err(failure) => return failure.into(),
        };
        let found = fields::items(&body["series"]).iter().map(|series| {
            let (bucket, value) = newest_whole_point(series, query.now).unzip();
            (series["scope"].as_str().unwrap_or_default(), value.unwrap_or(f64::NAN), bucket)
        });
        Measurement::of_series(found.collect(), |scope| reply.quote(scope))
    }
}

pub fn server(address: Option<&str>, api_key: &str, app_key: &str) -> Result<Endpoint, String> {
    let server = Endpoint::parse(address.unwrap_or(ADDRESS))?.with_header(API_KEY, &[api_key]);
    let server = server.and_then(|server| server.with_header(APPLICATION_KEY, &[app_key]));
    server.map_err(|why| format!("a key {why}"))
}

pub fn series_url(server: &Endpoint, query: &str, now: Time, lookback: Duration) -> Url {
    let to = now.unix_millis() / 1000;
    let from = to.saturating_sub_unsigned(lookback.as_secs().max(1));
    let mut url = server.below("api/v1/query");
    url.query_pairs_mut()
        .append_pair("from", &from.to_string())
        .append_pair("to", &to.to_string())
        .append_pair("query", query);
    url
}

/// The last value of the first series, or nil.
pub fn series_reading(reply: &Reply) -> Result<Reading, String> {
    let body = accepted(reply, |body| body["status"] == "ok" || body["series"].is_array());
    let body = body.map_err(|failure| failure.message("Datadog"))?;
    let (bucket, value) = points(&body["series"][0]).next().unzip();
    Ok(Reading { bucket, ..value.map_or(Datum::Nil, Datum::Float).into() })
}

/// A number, a list of them if the query has groups, or nil.
pub fn scalar_reading(reply: &Reply) -> Result<Reading, String> {
    let body = accepted(reply, |body| body["data"].is_object());
    let body = body.map_err(|failure| failure.message("Datadog"))?;
    let columns = fields::items(&body["data"]["attributes"]["columns"]);
    let is_group = |column: &Value| column["type"] == "group";
    let values = columns.iter().find(|it| !is_group(it)).map(|it| fields::items(&it["values"]));
    let values = values.into_iter().flatten().filter(|value| !value.is_null()).map(Value::as_f64);
    let values: Vec<f64> = values.collect::<Option<_>>().ok_or("Datadog's result is no number")?;
    let result = match values.first().copied() {
        None => Datum::Nil,
        Some(_) if columns.iter().any(is_group) => Datum::floats(values),
        Some(only) => Datum::Float(only),
    };
    Ok(result.into())
}

fn accepted(reply: &Reply, is_result: fn(&Value) -> bool) -> Result<Value, Failure> {
    let body = reply.json();
    let places = [&body["errors"][0], &body["errors"], &body["error"], &body["data"]["errors"]];
    let error = places.into_iter().filter_map(Value::as_str).find(|error| !error.is_empty());
    match (reply.status, error) {
        // A query that does not parse may come back as a 200.
        (200 | 400, Some(error)) => Err(Failure::BadQuery(reply.quote(error))),
        (200, None) if is_result(&body) => Ok(body),
        _ => Err(Failure::Unavailable(reply.summary())),
    }
}

/// A bucket that is still filling would make a count look too low.
fn newest_whole_point(series: &Value, now: Time) -> Option<(Bucket, f64)> {
    points(series).find(|(bucket, _)| bucket.start + bucket.length <= now)
}

/// Those with a value, newest first. Each is the start of a bucket, in milliseconds, and a value.
fn points(series: &Value) -> impl Iterator<Item = (Bucket, f64)> {
    // Editions of the API's reference give this in seconds and in milliseconds. The usual rollups
    // are no whole thousands of seconds.
    let interval = series["interval"].as_f64().unwrap_or_default() as u32;
    let unit = if interval.is_multiple_of(1000) { 1 } else { 1000 };
    let length = Duration::from_millis(u64::from(interval) * unit);
    fields::items(&series["pointlist"]).iter().rev().filter_map(move |point| {
        let start = Time::from_unix_millis(point[0].as_f64()? as i64);
        Some((Bucket { start, length }, point[1].as_f64()?))
    })
}
