//! The HTTP request of one measurement.

use std::time::Duration;

use serde_json::{Value, json};

use crate::analysis::compare::PART;
use crate::api::argo::{Authentication, DatadogMetric, Header, PrometheusMetric, WebMetric};
use crate::base::time::parse_duration;
use crate::base::{Budget, Refusal, Time};
use crate::http::{Endpoint, Format, Method, ReadingRequest};
use crate::lang::expr;
use crate::providers::datadog;

const PROMETHEUS_TIMEOUT: Duration = Duration::from_secs(30);
const USUAL_TIMEOUT: Duration = Duration::from_secs(10);
const DATADOG_WINDOW: Duration = Duration::from_secs(300);
/// Servers and proxies cut longer URLs off, so a longer query goes in the body.
const LONGEST_QUERY_STRING: usize = 4000;

/// `fallback` is the server of metrics that name none.
pub fn prometheus(
    metric: &PrometheusMetric,
    fallback: Option<&Endpoint>,
    now: Time,
    budget: &Budget,
) -> Result<ReadingRequest, Refusal> {
    let mut parameters = url::form_urlencoded::Serializer::new(String::new());
    parameters.append_pair("query", &metric.query);
    if let Some(range) = &metric.range_query {
        for (name, expression) in [("start", &range.start), ("end", &range.end)] {
            let time = expr::time(expression, now, budget).map_err(|error| {
                let problem = format!("cannot be evaluated at {}", error.at);
                let cure = r#"give a time, such as now() - duration("5m")"#;
                Refusal::invalid(&format!("rangeQuery.{name}"), problem, cure)
            })?;
            parameters.append_pair(name, &time.to_string());
        }
        let step = duration("rangeQuery.step", &range.step)?;
        parameters.append_pair("step", &step.as_secs_f64().to_string());
    }
    let path = if metric.range_query.is_some() { "api/v1/query_range" } else { "api/v1/query" };
    to_prometheus(metric, fallback, path, parameters.finish())
}

/// The counts of a comparison, as they were at one time.
pub fn counts(
    metric: &PrometheusMetric,
    fallback: Option<&Endpoint>,
    query: &str,
    at: Time,
) -> Result<ReadingRequest, Refusal> {
    let mut parameters = url::form_urlencoded::Serializer::new(String::new());
    parameters.append_pair("query", query).append_pair("time", &at.to_string());
    let request = to_prometheus(metric, fallback, "api/v1/query", parameters.finish())?;
    Ok(ReadingRequest { format: Format::PrometheusByLabel(PART), ..request })
}

fn to_prometheus(
    metric: &PrometheusMetric,
    fallback: Option<&Endpoint>,
    path: &str,
    parameters: String,
) -> Result<ReadingRequest, Refusal> {
    let server = match (metric.address.as_str(), fallback) {
        ("", Some(fallback)) => fallback.clone(),
        ("", None) => {
            let cure = "set it, or the operator's ARGO_ROLLOUTS_PROMETHEUS_ADDRESS";
            return Err(Refusal::missing("address", "is not configured", cure));
        }
        (address, _) => endpoint("address", address)?,
    };
    let server = admitted(server, &metric.headers, &metric.authentication, metric.insecure)?;
    let mut request = ReadingRequest {
        url: server.below(path),
        server,
        method: Method::Get,
        body: None,
        timeout: seconds(metric.timeout.map_or(0, i64::from)).unwrap_or(PROMETHEUS_TIMEOUT),
        format: Format::Prometheus,
    };
    if parameters.len() > LONGEST_QUERY_STRING {
        return posting(request, "application/x-www-form-urlencoded", parameters);
    }
    request.url.query_pairs_mut().extend_pairs(url::form_urlencoded::parse(parameters.as_bytes()));
    Ok(request)
}

pub fn datadog(
    metric: &DatadogMetric,
    server: &Endpoint,
    now: Time,
) -> Result<ReadingRequest, Refusal> {
    let or = |field, text: &str, default| match text {
        "" => Ok(default),
        _ => duration(field, text),
    };
    let window = or("interval", &metric.interval, DATADOG_WINDOW)?;
    let series = ReadingRequest {
        server: server.clone(),
        method: Method::Get,
        url: datadog::series_url(server, &metric.query, now, window),
        body: None,
        timeout: or("requestTimeout", &metric.request_timeout, USUAL_TIMEOUT)?,
        format: Format::DatadogSeries,
    };
    if metric.api_version != "v2" {
        return Ok(series);
    }
    let aggregator = if metric.aggregator.is_empty() { "last" } else { &metric.aggregator };
    let named = metric.queries.iter().map(|(name, query)| (name.as_str(), query));
    let queries = named.chain((!metric.query.is_empty()).then_some(("query", &metric.query))).map(
        |(name, query)| {
            json!({"data_source": "metrics", "name": name, "query": query, "aggregator": aggregator})
        },
    );
    let formula = (!metric.formula.is_empty()).then(|| json!({"formula": metric.formula}));
    let to = now.whole_seconds().unix_millis();
    let body = json!({"data": {"type": "scalar_request", "attributes": {
        "from": to.saturating_sub_unsigned(window.as_secs().saturating_mul(1000)),
        "to": to,
        "queries": queries.collect::<Value>(),
        "formulas": formula.into_iter().collect::<Value>(),
    }}});
    let url = server.below("api/v2/query/scalar");
    let scalar = ReadingRequest { url, format: Format::DatadogScalar, ..series };
    posting(scalar, "application/json", body.to_string())
}

pub fn web(metric: &WebMetric) -> Result<ReadingRequest, Refusal> {
    let server = endpoint("url", &metric.url)?;
    let mut server = admitted(server, &metric.headers, &metric.authentication, metric.insecure)?;
    if metric.json_body.is_some() {
        server = with_header(server, "Content-Type", "application/json")?;
    }
    Ok(ReadingRequest {
        url: server.url().clone(),
        server,
        method: match metric.method.as_str() {
            "POST" => Method::Post,
            "PUT" => Method::Put,
            _ => Method::Get,
        },
        body: Some(metric.json_body.as_ref().map_or_else(|| metric.body.clone(), Value::to_string)),
        timeout: seconds(metric.timeout_seconds).unwrap_or(USUAL_TIMEOUT),
        format: Format::Web { json_path: metric.json_path.clone() },
    })
}

fn posting(request: ReadingRequest, kind: &str, body: String) -> Result<ReadingRequest, Refusal> {
    let server = with_header(request.server, "Content-Type", kind)?;
    Ok(ReadingRequest { server, method: Method::Post, body: Some(body), ..request })
}

fn endpoint(field: &str, address: &str) -> Result<Endpoint, Refusal> {
    Endpoint::parse(address)
        .map_err(|why| Refusal::invalid(field, format!("is not a URL ({why})"), "correct it"))
}

fn admitted(
    server: Endpoint,
    headers: &[Header],
    authentication: &Authentication,
    insecure: bool,
) -> Result<Endpoint, Refusal> {
    let server = server.verifying_tls(!insecure);
    let server = headers.iter().try_fold(server, |to, it| with_header(to, &it.key, &it.value))?;
    let basic = &authentication.basic_auth;
    if basic.username.is_empty() {
        return Ok(server);
    }
    let server = server.with_basic_auth(&basic.username, &basic.password);
    server.map_err(|why| Refusal::invalid("authentication.basicAuth", why, "correct it"))
}

fn with_header(server: Endpoint, name: &str, value: &str) -> Result<Endpoint, Refusal> {
    let server = server.with_header(name, &[value]);
    server.map_err(|why| Refusal::invalid(&format!("headers[{name}]"), why, "correct it"))
}

fn duration(field: &str, text: &str) -> Result<Duration, Refusal> {
    parse_duration(text)
        .map_err(|cure| Refusal::invalid(field, "is no duration", &cure.to_string()))
}

fn seconds(count: i64) -> Option<Duration> {
    u32::try_from(count).ok().filter(|count| *count > 0).map(|it| Duration::from_secs(it.into()))
}
