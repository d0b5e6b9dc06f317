//! Webhook servers, chat services and metric providers.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use super::nodes::image;
use super::preview::Meter;
use crate::analysis::runs::conditions;
use crate::base::{Budget, Datum, Time};
use crate::engine::{Answer, Probe};
use crate::http::{
    self, Bucket, Carrier, Delivery, Exchange, Measurement, Next, Reading, ReadingRequest, Sample,
    Shape,
};

const LATENCY: Duration = Duration::from_millis(10);

/// How a webhook answers.
#[derive(Clone, Copy, Debug, Default)]
pub enum Reply {
    #[default]
    Yes,
    No,
    /// Not at all, until the call times out.
    Silence,
}

#[derive(Clone, Copy, Debug, Default)]
pub enum Prometheus {
    /// It reports on the canary's pods, as long as they get traffic: their latency to a query for
    /// a quantile, no series to one that mentions `unscraped`, and else their success rate.
    #[default]
    Working,
    /// Every query finds one series, with this value.
    Value(f64),
    /// The same, and it is always the same point, as Datadog gives once reports have stopped.
    LastPoint(f64),
    /// Both sides of a comparison fail 2% of their requests.
    Outage,
    NoTraffic,
    NoSeries,
    Down,
}

/// A webhook call or an alert that the operator made.
#[derive(Clone, Debug)]
pub struct Call {
    pub path: String,
    pub payload: Value,
}

#[derive(Clone, Default)]
pub struct Outside {
    pub replies: BTreeMap<String, Reply>,
    pub prometheus: Prometheus,
    /// A query that holds one of these texts gets its value, whatever the pods are like.
    pub values: Vec<(String, f64)>,
    /// Counts for a comparison among those, if it has a load.
    pub meter: Meter,
    pub calls: Vec<Call>,
    pub queries: Vec<String>,
    /// None unless they are being recorded.
    pub probes: Option<Vec<Probe>>,
}

impl Outside {
    /// The answer and how long it takes. `serving` is the template of the canary pods that get
    /// requests, if any do.
    pub fn answer(&mut self, probe: &Probe, serving: Option<&Value>) -> (Answer, Duration) {
        self.probes.iter_mut().for_each(|probes| probes.push(probe.clone()));
        match probe {
            Probe::Webhook(call) => {
                let path = call.endpoint.url().path().to_owned();
                let (reply, delay) = match self.replies.get(&path).copied().unwrap_or_default() {
                    Reply::Yes => (Ok(()), LATENCY),
                    Reply::No => (Err("HTTP 403".to_owned()), LATENCY),
                    Reply::Silence => (Err("no reply".to_owned()), call.timeout),
                };
                self.calls.push(Call { path, payload: call.payload.clone() });
                (Answer::Delivery(reply), delay)
            }
            Probe::Post(post) => {
                let last = post.carriers.iter().map(|carrier| self.carry(carrier)).last();
                (Answer::Posted(last.unwrap_or(Delivery::Done(None))), LATENCY)
            }
            Probe::Route(_) => (Answer::Route(Err("there is no cloud to ask".to_owned())), LATENCY),
            Probe::Metric(query) => {
                self.queries.push(query.query.clone());
                (Answer::Metric(self.measure(&query.query, serving)), LATENCY)
            }
            Probe::Pods(_) => (Answer::Pods(Ok(None)), LATENCY),
            Probe::Restarts(_) => (Answer::Restarts(Ok(Default::default())), LATENCY),
            Probe::Reading(request) => {
                (Answer::Reading(self.read(request, serving).map(Reading::from)), LATENCY)
            }
            Probe::Judged(request, by) => {
                let bucket = self.bucket();
                let reading = self.read(request, serving).map(|it| Reading { bucket, ..it.into() });
                (
                    Answer::Judged(reading.map(|it| conditions::judge(by, it, &Budget::default()))),
                    LATENCY,
                )
            }
        }
    }

    /// A mail counts as a call of the path `/mail`.
    fn carry(&mut self, carrier: &Carrier) -> Delivery {
        match carrier {
            Carrier::Http(exchange) => self.chat((**exchange).clone()),
            Carrier::Mail(mail) => {
                let payload = json!({"to": mail.to, "subject": mail.subject, "body": mail.body});
                self.calls.push(Call { path: "/mail".to_owned(), payload });
                Delivery::Done(None)
            }
        }
    }

    /// Each service answers as Slack's Web API does, which names a message by the number of its call.
    fn chat(&mut self, exchange: Exchange<Delivery>) -> Delivery {
        let request = &exchange.request;
        let path = request.url.path().to_owned();
        let status = match self.replies.get(&path).copied().unwrap_or_default() {
            Reply::Yes => 200,
            Reply::No => 400,
            Reply::Silence => return Delivery::Delayed("no reply".to_owned(), None),
        };
        let body = match status {
            200 if path.ends_with("chat.postMessage") => {
                json!({"ok": true, "channel": "C1", "ts": self.calls.len().to_string()})
            }
            _ => json!({"ok": status == 200, "data": {"authToken": "token", "userId": "user"}}),
        };
        let payload = serde_json::from_str(&request.body).unwrap_or_else(|_| json!(request.body));
        self.calls.push(Call { path, payload });
        let (from, body) = (request.server.clone(), body.to_string().into());
        let reply = http::Reply { from, status, headers: [].into(), body, truncated: false };
        match exchange.read(&reply, &Budget::default()) {
            Next::Done(delivery) => delivery,
            Next::Again(next, _) => self.chat(*next),
        }
    }

    /// A web metric's server echoes the body that it is sent, as a string.
    fn read(&mut self, asked: &ReadingRequest, serving: Option<&Value>) -> Result<Datum, String> {
        let (request, shape) = (&asked.exchange.request, asked.shape);
        if shape == Shape::Document {
            return Ok(request.body.as_str().into());
        }
        let form = request.url.query().unwrap_or(&request.body);
        let query = url::form_urlencoded::parse(form.as_bytes()).find(|(name, _)| name == "query");
        let query = query.map(|(_, query)| query.into_owned()).unwrap_or_default();
        if shape == Shape::ByLabel {
            let counts = self.count(&query, serving);
            self.queries.push(query);
            return counts;
        }
        let values = match self.measure(&query, serving) {
            Measurement::Values(samples) => Ok(samples.iter().map(|it| it.value).collect()),
            Measurement::NotANumber => Ok(vec![f64::NAN]),
            Measurement::NoSeries => Ok(Vec::new()),
            Measurement::BadQuery(why) | Measurement::Unavailable(why) => Err(why),
        };
        self.queries.push(query);
        values.map(|values: Vec<f64>| match shape {
            Shape::List => Datum::floats(values),
            _ => values.first().copied().map_or(Datum::Nil, Datum::Float),
        })
    }

    /// Each side has had 5,000 requests and failed 5. A `flaky` canary has failed 25.
    fn count(&mut self, query: &str, serving: Option<&Value>) -> Result<Datum, String> {
        const REQUESTS: u32 = 5000;
        if let Some((sign, good)) = self.values.iter().find(|(sign, _)| query.contains(sign))
            && let Some([canary, primary]) =
                self.meter.count(sign, query, (*good < 100.0).then_some(100.0 - good))
        {
            return Ok(Datum::from(&json!({
                "canary requests": canary[0],
                "canary marked": canary[1],
                "primary requests": primary[0],
                "primary marked": primary[1],
            })));
        }
        let errors = match (self.prometheus, serving.map(image)) {
            _ if let Some(good) = self.value_for(query) => [(50.0 * (100.0 - good)) as u32, 0],
            (Prometheus::Down, _) => return Err("connection refused".to_owned()),
            (Prometheus::NoSeries | Prometheus::NoTraffic, _) | (_, None) => {
                return Ok(Datum::from(&json!({})));
            }
            (_, Some(image)) if image.contains("fail") => [REQUESTS, 5],
            (Prometheus::Outage, _) => [100, 100],
            (_, Some(image)) if image.contains("flaky") => [25, 5],
            _ => [5, 5],
        };
        let [canary, primary] =
            errors.map(|bad| if query.contains("le=") { REQUESTS - bad } else { bad });
        Ok(Datum::from(&json!({
            "canary requests": REQUESTS,
            "canary marked": canary,
            "primary requests": REQUESTS,
            "primary marked": primary,
        })))
    }

    fn bucket(&self) -> Option<Bucket> {
        let bucket = Bucket { start: Time::from_unix_millis(0), length: Duration::from_secs(20) };
        matches!(self.prometheus, Prometheus::LastPoint(_)).then_some(bucket)
    }

    fn value_for(&self, query: &str) -> Option<f64> {
        self.values.iter().find(|(sign, _)| query.contains(sign)).map(|(_, value)| *value)
    }

    fn measure(&self, query: &str, serving: Option<&Value>) -> Measurement {
        match (self.prometheus, serving.map(image)) {
            _ if let Some(value) = self.value_for(query) => Measurement::scalar(value),
            (Prometheus::Down, _) => Measurement::Unavailable("connection refused".to_owned()),
            (Prometheus::NoSeries, _) => Measurement::NoSeries,
            _ if query.contains("unscraped") => Measurement::NoSeries,
            (Prometheus::Value(value), _) => Measurement::scalar(value),
            (Prometheus::LastPoint(value), _) => Measurement::of(vec![Sample {
                series: String::new(),
                value,
                bucket: self.bucket(),
            }]),
            (Prometheus::NoTraffic, _) | (_, None) => Measurement::NotANumber,
            (_, Some(image)) if query.contains("histogram_quantile") => {
                Measurement::scalar(if image.contains("slow") { 1000.0 } else { 20.0 })
            }
            (_, Some(image)) => {
                Measurement::scalar(if image.contains("fail") { 0.0 } else { 100.0 })
            }
        }
    }
}
