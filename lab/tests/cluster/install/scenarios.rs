//! Plays the scenarios of `tests/data/scenarios` with one field changed, and sees if that shows.
//!
//! A scenario is a YAML stream. An object is applied, and one with no `apiVersion` is a patch.
//! `wait: SECONDS` lets time pass, `close: PATH` makes a webhook say no, and
//! `limit: [WORKLOAD, PODS]` keeps the workload's other pods from being ready.

use std::time::Duration;

use penstock::sim::{Reply, Sim, Written};

use super::fields::Field;
use super::*;

/// Of the places where a field could be, those that lack the least are tried.
const MOST_PLACES: usize = 6;
/// These repeat a spec, whether or not any of it is acted on.
const ECHOES: [&str; 3] =
    ["/status/state/accepted", "/status/record/accepted", "/status/currentStepHash"];

pub struct Scenarios(Vec<Vec<Value>>);

/// The part of one object of one scenario that is nearest to a field.
struct Place {
    scenario: usize,
    document: usize,
    pointer: String,
    /// How much of the field's path leads there.
    depth: usize,
}

impl Scenarios {
    pub fn read() -> Self {
        let folder = fs::read_dir(repository().join("tests/data/scenarios")).unwrap();
        let mut files: Vec<PathBuf> = folder.map(|entry| entry.unwrap().path()).collect();
        files.sort();
        Self(files.iter().map(|file| objects(&fs::read_to_string(file).unwrap())).collect())
    }

    pub fn is_acted_on(&self, kind: &str, field: &Field) -> bool {
        let mut places = Vec::new();
        for (scenario, documents) in self.0.iter().enumerate() {
            let whole = documents.iter().enumerate();
            for (document, object) in
                whole.filter(|(_, it)| it["kind"] == kind && it["apiVersion"].is_string())
            {
                let start = Place { scenario, document, pointer: "/spec".to_owned(), depth: 0 };
                descend(object, field, start, &mut places);
            }
        }
        places.sort_by_key(|place| std::cmp::Reverse(place.depth));
        places.iter().take(MOST_PLACES).any(|place| self.shows_at(place, field))
    }

    fn shows_at(&self, place: &Place, field: &Field) -> bool {
        let (original, lacking) = (&self.0[place.scenario], &field.path[place.depth..]);
        let present = original[place.document].pointer(&place.pointer).unwrap();
        let mut values = samples(field.path.last().unwrap());
        values.retain(|value| value != present);
        values.splice(..0, lacking.is_empty().then(|| present.clone()));
        let is_item = field.path.last().unwrap().0 == "[]";
        values.splice(1..1, (!field.is_required && !is_item).then_some(Value::Null));
        let with = |value: &Value| {
            let mut documents = original.clone();
            let part = documents[place.document].pointer_mut(&place.pointer).unwrap();
            put(part, lacking, value.clone());
            documents
        };
        values[1..].iter().any(|other| differ([with(&values[0]), with(other)], place.document))
    }
}

fn descend(object: &Value, field: &Field, at: Place, found: &mut Vec<Place>) {
    let part = object.pointer(&at.pointer).unwrap();
    let keys: Vec<String> = match field.path.get(at.depth).map(|(name, _)| *name) {
        Some("[]") => (0..part.as_array().unwrap().len()).map(|it| it.to_string()).collect(),
        Some("{}") => part.as_object().unwrap().keys().map(|it| it.replace('/', "~1")).collect(),
        name => name.filter(|name| !part[name].is_null()).map(str::to_owned).into_iter().collect(),
    };
    for key in &keys {
        let deeper = Place { pointer: format!("{}/{key}", at.pointer), depth: at.depth + 1, ..at };
        descend(object, field, deeper, found);
    }
    found.extend(keys.is_empty().then_some(at));
}

/// Makes what is lacking on the way, with the fields that it requires.
fn put(part: &mut Value, path: &[(&str, &Value)], value: Value) {
    let Some((step, rest)) = path.split_first() else { return *part = value };
    let mut inner = samples(step).remove(0);
    put(&mut inner, rest, value);
    match step.0 {
        "[]" => *part = json!([inner]),
        "{}" => part["a"] = inner,
        name => part[name] = inner,
    }
}

/// Values that the schema admits.
fn samples((name, schema): &(&str, &Value)) -> Vec<Value> {
    let name = name.to_lowercase();
    let is_time = ["timeout", "duration", "interval", "delay", "frequency", "maxage"]
        .iter()
        .any(|it| name.contains(it));
    let values = match schema["type"].as_str() {
        _ if schema["enum"].is_array() => schema["enum"].clone(),
        Some("string") if is_time => json!(["7s", "1s", "2h"]),
        Some("string") => json!(["one", "two", "example.com/v1"]),
        Some("boolean") => json!([true, false]),
        Some("array") => json!([[]]),
        Some("object") => {
            let required =
                schema["required"].as_array().into_iter().flatten().map(|it| it.as_str().unwrap());
            let least: serde_json::Map<_, _> = required
                .map(|it| (it.to_owned(), samples(&(it, &schema["properties"][it])).remove(0)))
                .collect();
            json!([least])
        }
        _ => json!([1, 3, 0, 100, 1000]),
    };
    values.as_array().unwrap().clone()
}

/// Whether two versions of a scenario lead to other writes, events or requests.
fn differ(versions: [Vec<Value>; 2], changed: usize) -> bool {
    let mut sims = [Sim::recording(), Sim::recording()];
    let deed = |write: &Written| {
        let (mut object, changed) = ((*write.object).clone(), &versions[0][changed]);
        let is_changed = changed["kind"] == write.kind && changed["metadata"]["name"] == write.name;
        for pointer in ECHOES.into_iter().chain(is_changed.then_some("/spec")) {
            object.pointer_mut(pointer).map(Value::take);
        }
        object.pointer_mut("/metadata/managedFields").map(Value::take);
        (write.at, object)
    };
    let mut compared = 0;
    for index in 0..versions[0].len() {
        for (sim, documents) in sims.iter_mut().zip(&versions) {
            play(sim, &documents[index]);
        }
        let [one, other] = &sims;
        let said = |sim: &Sim| Vec::from_iter(sim.events().iter().map(|it| it.message.clone()));
        if !one.has_probed_like(other)
            || said(one) != said(other)
            || !one.writes()[compared..]
                .iter()
                .map(deed)
                .eq(other.writes()[compared..].iter().map(deed))
        {
            return true;
        }
        compared = one.writes().len();
    }
    false
}

fn play(sim: &mut Sim, document: &Value) {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    if let Some(seconds) = document["wait"].as_u64() {
        sim.run_for(Duration::from_secs(seconds)).unwrap();
    } else if let Some([workload, pods]) = document["limit"].as_array().map(Vec::as_slice) {
        sim.limit_ready_pods(&text(workload), pods.as_u64().map(|it| it as usize));
    } else if let Some(path) = document["close"].as_str() {
        sim.set_reply(path, Reply::No);
    } else {
        sim.patch(&text(&document["kind"]), &text(&document["metadata"]["name"]), document);
    }
}
