//! Queries by Prometheus' HTTP API.

use serde_json::Value;
use url::Url;

use super::Failure;
use crate::base::{Datum, Refusal, fields};
use crate::http::{Endpoint, Measurement, MetricProvider, MetricQuery, Reading, Reply};
use crate::object::Secret;

/// Of series, and of the length of a label. Our own queries give a few short ones.
const MOST_BY_LABEL: usize = 64;

#[derive(Debug)]
pub struct Prometheus;

impl MetricProvider for Prometheus {
    fn name(&self) -> &'static str {
        "prometheus"
    }

    fn authorize(&self, server: Endpoint, secret: &Secret) -> Result<Endpoint, Refusal> {
        if let Some(token) = secret.optional("token")? {
            return server.with_bearer(&token).map_err(|why| secret.unusable("token", why));
        }
        let user = secret.optional("username")?;
        let user = user.ok_or_else(|| secret.lacks("token, nor username and password"))?;
        let server = server.with_basic_auth(&user, &secret.required("password")?);
        server.map_err(|why| secret.unusable("password", why))
    }

    fn url(&self, query: &MetricQuery) -> Url {
        let mut url = query.server.below("api/v1/query");
        url.query_pairs_mut().append_pair("query", &query.query);
        url
    }

    fn read(&self, _: &MetricQuery, reply: &Reply) -> Measurement {
        let body = match accepted(reply) {
            Ok(body) => body,
            Err(failure) => return failure.into(),
        };
        let result = &body["data"]["result"];
        let measurement = match body["data"]["resultType"].as_str() {
            Some("scalar") => number(result).map(Measurement::scalar),
            Some("vector") => {
                let found =
                    fields::items(result).iter().map(|it| Some((it, number(&it["value"])?, None)));
                let name = |series: &&Value| reply.quote(&labels(&series["metric"]));
                found.collect::<Option<_>>().map(|found| Measurement::of_series(found, name))
            }
            _ => None,
        };
        measurement.unwrap_or_else(|| {
            Measurement::BadQuery("its result is not one number for each series".to_owned())
        })
    }
}

/// A number for a scalar, and else every sample of every series in one list.
pub fn reading(reply: &Reply) -> Result<Reading, String> {
    let body = accepted(reply).map_err(|failure| failure.message("Prometheus"))?;
    let result = &body["data"]["result"];
    let series = fields::items(result).iter();
    let list = |numbers: Option<Vec<f64>>| numbers.map(Datum::floats);
    let result = match body["data"]["resultType"].as_str() {
        Some("scalar") => number(result).map(Datum::Float),
        Some("vector") => list(series.map(|it| number(&it["value"])).collect()),
        Some("matrix") => {
            list(series.flat_map(|it| fields::items(&it["values"])).map(number).collect())
        }
        _ => None,
    };
    let warnings: Vec<_> = fields::items(&body["warnings"]).iter().map(Value::to_string).collect();
    Ok(Reading {
        result: result.ok_or("Prometheus metric type not supported")?,
        note: (!warnings.is_empty()).then(|| ("warnings", reply.quote(&warnings.join(", ")))),
        bucket: None,
    })
}

pub fn by_label(reply: &Reply, label: &str) -> Result<Reading, String> {
    let body = accepted(reply).map_err(|failure| failure.message("Prometheus"))?;
    let entry = |series: &Value| {
        Some((
            series["metric"][label].as_str().filter(|it| it.len() <= MOST_BY_LABEL)?.into(),
            Datum::Float(number(&series["value"])?),
        ))
    };
    let found = Some(fields::items(&body["data"]["result"])).filter(|it| it.len() <= MOST_BY_LABEL);
    let entries: Option<Vec<_>> = found.and_then(|found| found.iter().map(entry).collect());
    Ok(Datum::Map(entries.ok_or("Prometheus gave a series that was not asked for")?.into()).into())
}

fn accepted(reply: &Reply) -> Result<Value, Failure> {
    let body = reply.json();
    if let (400 | 422, Some(error)) = (reply.status, body["error"].as_str()) {
        return Err(Failure::BadQuery(reply.quote(error)));
    }
    if !reply.is_success() || body["status"] != "success" {
        return Err(Failure::Unavailable(reply.summary()));
    }
    // Prometheus remarks on the query in the same list in which it and Thanos report a lost store.
    let is_remark = |it: &&str| it.starts_with("PromQL ") || it.ends_with("annotations omitted");
    let mut warnings = fields::items(&body["warnings"]).iter().filter_map(Value::as_str);
    let loss = warnings.find(|it| !is_remark(it));
    match loss.or((body["isPartial"] == true).then_some("isPartial is true")) {
        Some(loss) => {
            Err(Failure::Unavailable(format!("its reply is partial: {}", reply.quote(loss))))
        }
        None => Ok(body),
    }
}

/// A point is a time and a number in quotes, which lets it be NaN or infinite.
fn number(point: &Value) -> Option<f64> {
    point[1].as_str()?.parse().ok()
}

fn labels(metric: &Value) -> String {
    let pairs = metric.as_object().into_iter().flatten();
    let pairs: Vec<String> = pairs.map(|(name, value)| format!("{name}={value}")).collect();
    format!("{{{}}}", pairs.join(","))
}
