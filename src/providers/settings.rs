//! The settings that several providers have in an AnalysisRun's metric, and their checks.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use crate::base::Refusal;
use crate::base::time::parse_duration;
use crate::http::Endpoint;

pub const USUAL_TIMEOUT: Duration = Duration::from_secs(10);

/// Upstream's clients write an empty object for each method that is not in use.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Authentication {
    basic_auth: BasicAuth,
    oauth2: BTreeMap<String, Value>,
    sigv4: BTreeMap<String, Value>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct BasicAuth {
    username: String,
    password: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Header {
    key: String,
    value: String,
}

/// Refuses the first of `mistakes` that was made: each is a test, a field, a problem and a cure.
pub fn refuse(field: &str, mistakes: &[(bool, &str, &str, &str)]) -> Result<(), Refusal> {
    match mistakes.iter().find(|(made, ..)| *made) {
        Some((_, part, problem, cure)) => {
            Err(Refusal::invalid(&format!("{field}.{part}"), problem, cure))
        }
        None => Ok(()),
    }
}

pub fn check_authentication(methods: &Authentication, field: &str) -> Result<(), Refusal> {
    for (name, settings) in [("oauth2", &methods.oauth2), ("sigv4", &methods.sigv4)] {
        if !settings.is_empty() {
            let field = format!("{field}.authentication.{name}");
            return Err(Refusal::unsupported(&field, "is not built", "use basicAuth or headers"));
        }
    }
    let half = methods.basic_auth.username.is_empty() != methods.basic_auth.password.is_empty();
    let cure = "give both username and password";
    refuse(field, &[(half, "authentication.basicAuth", "is incomplete", cure)])
}

pub fn endpoint(field: &str, address: &str) -> Result<Endpoint, Refusal> {
    Endpoint::parse(address)
        .map_err(|why| Refusal::invalid(field, format!("is not a URL ({why})"), "correct it"))
}

pub fn admitted(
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

pub fn duration(field: &str, text: &str) -> Result<Duration, Refusal> {
    parse_duration(text)
        .map_err(|cure| Refusal::invalid(field, "is no duration", &cure.to_string()))
}

pub fn seconds(count: i64) -> Option<Duration> {
    u32::try_from(count).ok().filter(|count| *count > 0).map(|it| Duration::from_secs(it.into()))
}
