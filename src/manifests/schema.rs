//! What the API server would refuse or drop, by the schema of the CRD.

use std::cell::RefCell;
use std::collections::HashMap;

use k8s_openapi::api::core::v1::PodTemplateSpec;
use regex::Regex;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::Level;
use super::tree::{Part, Tree};
use crate::api::{Api, crds};
use crate::base::fields;

pub struct Schemas {
    crds: Vec<Value>,
    pod_template: Value,
    patterns: Patterns,
}

/// Each is compiled when it is first needed.
type Patterns = RefCell<HashMap<String, Option<Regex>>>;

pub struct Flaw {
    pub line: u64,
    pub level: Level,
    pub message: String,
}

impl Schemas {
    pub fn new() -> Self {
        let inlining = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
        Self {
            crds: Api::ALL
                .into_iter()
                .flat_map(|api| crds::of(api, false))
                .chain(crds::own())
                .collect(),
            patterns: Patterns::default(),
            pod_template: json!(
                inlining.into_generator().into_root_schema_for::<PodTemplateSpec>()
            ),
        }
    }

    /// None for an object that is none of Penstock's business.
    pub fn check(&self, root: &Part) -> Option<Vec<Flaw>> {
        let (kind, written) = (root.text("kind").unwrap_or_default(), root.text("apiVersion"));
        let group = written.and_then(|written| Some(written.split_once('/')?.0));
        let is_near = |crd: &&Value| match (group, crd["spec"]["group"].as_str()) {
            (Some(group), Some(ours)) => nearest(group, [ours]).is_some(),
            _ => true,
        };
        let candidates: Vec<&Value> = self.crds.iter().filter(is_near).collect();
        let kinds = candidates.iter().filter_map(|crd| crd["spec"]["names"]["kind"].as_str());
        let meant = nearest(kind, kinds).filter(|meant| *meant == kind || group.is_some());
        let mut walk = Walk { flaws: Vec::new(), level: Level::Error, patterns: &self.patterns };
        let line = |name: &str| root.get(name).map_or(root.line, |part| part.line);
        if (kind.is_empty() || !kind.is_ascii()) && group.is_some() && !candidates.is_empty() {
            let problem = match kind {
                "" => "missing: add it".to_owned(),
                _ => format!("{kind:?}: use only ASCII letters"),
            };
            walk.note(line("kind"), format!("kind is {problem}"));
            return Some(walk.flaws);
        }
        let crd = &candidates
            .into_iter()
            .find(|crd| crd["spec"]["names"]["kind"].as_str() == meant)?["spec"];
        let version = &crd["versions"][0];
        let served =
            [&crd["group"], &version["name"]].map(|it| it.as_str().unwrap_or_default()).join("/");
        if meant != Some(kind) {
            walk.note(line("kind"), format!("kind is {kind:?}: did you mean {}?", meant?));
        } else if written != Some(&served) {
            let problem = written.map_or("missing".to_owned(), |written| format!("{written:?}"));
            walk.note(line("apiVersion"), format!("apiVersion is {problem}: use {served}"));
        } else {
            walk.object(root, &version["schema"]["openAPIV3Schema"]["properties"]["spec"]);
            // A field of a pod that this build does not know may only be newer.
            walk.level = Level::Warning;
            if let Some(template) = root.get("spec").and_then(|spec| spec.get("template")) {
                walk.part(template, &self.pod_template, "spec.template");
            }
        }
        Some(walk.flaws)
    }
}

/// The one that `written` is, or is a likely slip for.
fn nearest<'a>(written: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let distance =
        |name: &str| strsim::damerau_levenshtein(&written.to_lowercase(), &name.to_lowercase());
    let near = known.into_iter().filter(|name| written.len() <= 2 * name.len() + 2);
    near.filter(|name| distance(name) <= (name.len() / 3).clamp(1, 3))
        .min_by_key(|name| distance(name))
}

struct Walk<'a> {
    patterns: &'a Patterns,
    flaws: Vec<Flaw>,
    level: Level,
}

impl Walk<'_> {
    fn note(&mut self, line: u64, message: String) {
        self.flaws.push(Flaw { line, level: self.level, message });
    }

    fn object(&mut self, root: &Part, spec: &Value) {
        let open = json!({});
        let metadata = [
            "name",
            "generateName",
            "namespace",
            "labels",
            "annotations",
            "finalizers",
            "ownerReferences",
            "uid",
            "resourceVersion",
            "generation",
            "creationTimestamp",
            "deletionTimestamp",
            "deletionGracePeriodSeconds",
            "managedFields",
            "selfLink",
        ];
        let mut metadata: Value = metadata.into_iter().map(|name| (name, open.clone())).collect();
        for name in ["labels", "annotations"] {
            metadata[name] = json!({"type": "object", "additionalProperties": {"type": "string"}});
        }
        let properties = json!({
            "apiVersion": open, "kind": open, "metadata": {"properties": metadata}, "spec": spec, "status": open,
        });
        self.part(root, &json!({"properties": properties, "required": ["spec"]}), "");
        if root.get("metadata").and_then(|it| it.text("name").or(it.text("generateName"))).is_none()
        {
            self.note(root.line, "metadata.name is missing: name the object".to_owned());
        }
        let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(c);
        let name = root.get("metadata").and_then(|it| it.get("name").zip(it.text("name")));
        if let Some((part, name)) = name.filter(|(_, name)| !name.chars().all(is_allowed)) {
            self.note(
                part.line,
                format!("metadata.name is {name:?}: use only a to z, digits, - and ."),
            );
        }
    }

    fn part(&mut self, part: &Part, schema: &Value, path: &str) {
        // A field with a description of its own wraps its type.
        let schema = schema["allOf"].get(0).unwrap_or(schema);
        let (found, fits) = match &part.tree {
            Tree::Scalar(Value::Null) => return,
            Tree::Scalar(Value::Bool(_)) => ("true or false", &["boolean"][..]),
            Tree::Scalar(Value::Number(number)) if number.is_f64() => {
                ("a fraction", &["number"][..])
            }
            Tree::Scalar(Value::Number(_)) => ("a number", &["number", "integer"][..]),
            Tree::Scalar(_) => ("a string", &["string"][..]),
            Tree::List(_) => ("a list", &["array"][..]),
            Tree::Map(_) => ("a map", &["object"][..]),
        };
        if let Some(wanted) = schema["type"].as_str().filter(|wanted| !fits.contains(wanted)) {
            let cure = match (wanted, &part.tree) {
                ("string", Tree::Scalar(_)) => "put it in quotes, with its unit if it has one",
                ("string", _) => "give a string",
                ("array", _) => "give a list",
                ("object", _) => "give a map",
                ("boolean", _) => "give true or false, with no quotes",
                ("integer", _) => "give a whole number, with no quotes or unit",
                _ => "give a number, with no quotes or unit",
            };
            // A pod's quantities are strings in the schema, and may be written as numbers.
            let is_quantity =
                ["resource", "overhead", "sizeLimit"].iter().any(|it| path.contains(it));
            if !is_quantity || !matches!(part.tree, Tree::Scalar(Value::Number(_))) {
                let message = format!("{path} is {found}: {cure}");
                self.flaws.push(Flaw { line: part.line, level: Level::Error, message });
            }
            return;
        }
        match &part.tree {
            Tree::Scalar(value) => self.scalar(part.line, value, schema, path),
            Tree::List(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.part(item, &schema["items"], &format!("{path}[{index}]"));
                }
            }
            Tree::Map(entries) => self.map(part, entries, schema, path),
        }
    }

    fn scalar(&mut self, line: u64, value: &Value, schema: &Value, path: &str) {
        let choices: Vec<&str> =
            fields::items(&schema["enum"]).iter().filter_map(Value::as_str).collect();
        let text = value.as_str().unwrap_or_default();
        let misses = |pattern: &str| {
            let mut known = self.patterns.borrow_mut();
            let compiled =
                known.entry(pattern.to_owned()).or_insert_with(|| Regex::new(pattern).ok());
            compiled.as_ref().is_some_and(|it| !it.is_match(text))
        };
        let cure = if !choices.is_empty() && !choices.contains(&text) {
            let named = choices.into_iter().filter(|choice| !choice.is_empty());
            match nearest(text, named.clone()) {
                Some(meant) => format!("did you mean {meant}?"),
                None => format!("use one of {}", named.collect::<Vec<_>>().join(", ")),
            }
        } else if schema["pattern"].as_str().is_some_and(misses) {
            "use a number and a unit, such as 30s".to_owned()
        } else if value
            .as_f64()
            .zip(schema["minimum"].as_f64())
            .is_some_and(|(it, least)| it < least)
        {
            format!("use {} or more", schema["minimum"])
        } else {
            return;
        };
        self.note(line, format!("{path} is {:.100}: {cure}", value.to_string()));
    }

    fn map(&mut self, whole: &Part, entries: &[(String, Part)], schema: &Value, path: &str) {
        let at = |name: &str| format!("{path}.{name}").trim_start_matches('.').to_owned();
        let is_open = schema["x-kubernetes-preserve-unknown-fields"] == true;
        let known = schema["properties"].as_object().filter(|_| !is_open);
        let mut misspelt = Vec::new();
        for (name, part) in entries {
            match known.filter(|known| !known.contains_key(name)) {
                None => {
                    let inner =
                        schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]);
                    self.part(part, inner, &at(name));
                }
                Some(known) => {
                    let meant = nearest(name, known.keys().map(String::as_str));
                    let cure = meant
                        .map_or("remove it, or check its indentation".to_owned(), |meant| {
                            format!("did you mean {meant}?")
                        });
                    self.note(part.line, format!("{} is no known field: {cure}", at(name)));
                    misspelt.extend(meant);
                }
            }
        }
        let required = fields::items(&schema["required"]).iter().filter_map(Value::as_str);
        for name in required.filter(|name| whole.get(name).is_none() && !misspelt.contains(name)) {
            if self.level == Level::Error {
                self.note(whole.line, format!("{} is missing: add it", at(name)));
            }
        }
    }
}
