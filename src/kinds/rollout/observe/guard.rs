//! The AnalysisRun that goes on measuring a promoted revision.
//!
//! It never ends by itself. The Rollout counts its failures, and leaves out those without data.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::analyses::{Recipe, Recipes};
use crate::analysis::runs::{Metric, Provider, metrics};
use crate::api::argo::{AnalysisRunSpec, Metadata};
use crate::base::time::{format_duration, parse_duration};
use crate::base::{Budget, fields, text};
use crate::kinds::rollout::spec::{Role, Spec};

const USUAL_INTERVAL: Duration = Duration::from_secs(60);
/// For a provider whose query does not say how far back it looks.
const USUAL_WINDOW: Duration = Duration::from_secs(5 * 60);
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// A run keeps ten measurements of a metric.
const MOST_FAILURES: i32 = 9;

/// The length of a range in PromQL.
static RANGE: LazyLock<Result<Regex, regex::Error>> =
    LazyLock::new(|| Regex::new(r"\[((?:\d+[a-z]+)+)[\]:]"));

pub struct GuardRun {
    pub recipe: Recipe,
    /// How many failures each metric is allowed.
    pub allowed: BTreeMap<String, usize>,
}

/// From the analysis that has the last word on a release, among those that can judge one revision.
pub fn run(spec: &Spec, recipes: &Recipes) -> Option<GuardRun> {
    let mut roles: Vec<Role> = spec.analyses().into_iter().map(|(role, ..)| role).collect();
    roles.sort();
    roles.into_iter().rev().find_map(|role| adapted(spec, recipes.get(&role)?))
}

fn adapted(spec: &Spec, recipe: &Recipe) -> Option<GuardRun> {
    let read =
        metrics(&AnalysisRunSpec::deserialize(&recipe.spec).ok()?, &Budget::default()).ok()?;
    let mut all: Vec<_> = read.iter().zip(fields::items(&recipe.spec["metrics"])).collect();
    let is_ping_pong = spec.canary().is_some_and(|canary| canary.ping_pong);
    let names = match &spec.common.services {
        [Some((_, stable)), Some((_, new))] if !is_ping_pong => Some((new, stable)),
        _ => None,
    };
    // Such a query is about pods that are gone, and may well take that for a failure.
    let is_about_canary = |metric: &Metric| {
        let query = metric.provider.summary();
        let query = names.map_or(query.clone(), |(new, stable)| text::renamed(&query, new, stable));
        ["canary", "preview"].iter().any(|role| query.contains(&format!("{role}\"")))
    };
    // A Job may be a migration or a load test, and a comparison has nothing left to compare with.
    all.retain(|(metric, written)| {
        matches!(metric.provider, Provider::Http(..))
            && written["provider"]["kayenta"].is_null()
            && !metric.dry_run
            && !is_about_canary(metric)
    });
    let endless: Vec<Value> =
        all.iter().map(|(metric, written)| endless(metric, written)).collect();
    let mut run = json!({"metrics": endless, "args": recipe.spec["args"]});
    if let Some((new, stable)) = names {
        for part in ["args", "metrics"] {
            rename(&mut run[part], new, stable);
        }
    }
    let allowed =
        |metric: &Metric| metric.failure_limit.unwrap_or(i32::MAX).clamp(0, MOST_FAILURES);
    (!all.is_empty()).then(|| GuardRun {
        recipe: Recipe {
            spec: fields::without_nulls(run),
            metadata: Metadata::clone(&recipe.metadata),
        },
        allowed: all
            .iter()
            .map(|(it, _)| (it.name.clone(), allowed(it).unsigned_abs() as usize))
            .collect(),
    })
}

fn endless(metric: &Metric, written: &Value) -> Value {
    let changes = json!({
        "interval": format_duration(metric.interval.unwrap_or(USUAL_INTERVAL)),
        // Until then a query sees the revision before, whose faults this one may have fixed.
        "initialDelay": format_duration(window(metric, &written["provider"])),
        "count": null,
        "consecutiveSuccessLimit": null,
        "failureLimit": i32::MAX,
        "inconclusiveLimit": i32::MAX,
        "consecutiveErrorLimit": i32::MAX,
    });
    fields::keeping(&changes, written)
}

/// How far back a metric looks.
fn window(metric: &Metric, provider: &Value) -> Duration {
    let query = metric.provider.summary();
    let ranges = RANGE.iter().flat_map(|range| range.captures_iter(&query));
    let ranges =
        ranges.filter_map(|found| Some(parse_duration(found.get(1)?.as_str()).unwrap_or(DAY)));
    let settings = provider.as_object().into_iter().flat_map(|it| it.values());
    let intervals = settings.filter_map(|it| parse_duration(it["interval"].as_str()?).ok());
    let is_instant = ["prometheus", "web"].iter().any(|name| !provider[name].is_null());
    ranges.chain(intervals).max().unwrap_or(if is_instant { Duration::ZERO } else { USUAL_WINDOW })
}

/// In every text but those that others refer to.
fn rename(value: &mut Value, from: &str, to: &str) {
    match value {
        Value::String(it) if !it.trim().starts_with("{{") => *it = text::renamed(it, from, to),
        Value::Array(items) => items.iter_mut().for_each(|item| rename(item, from, to)),
        Value::Object(parts) => {
            let parts =
                parts.iter_mut().filter(|(key, _)| !["name", "valueFrom"].contains(&key.as_str()));
            parts.for_each(|(_, part)| rename(part, from, to));
        }
        _ => {}
    }
}
