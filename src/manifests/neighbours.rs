//! The files as one of their objects would find them in a cluster.
//!
//! Folders often hold one name several times, as for staging and production. The nearest counts.
//! Where several are equally near and differ, none does.

use std::cell::RefCell;
use std::collections::BTreeMap;

use serde_json::Value;

use super::Document;
use super::index::{Index, Written};
use crate::base::ObjectName;
use crate::object::kind::{HPA, SCALED_OBJECT};
use crate::object::{Cluster, Key, Kind, Object, Outlines, Unreadable};

const fn listed(name: &'static str) -> Kind {
    Kind::new("", name, "").listed()
}

/// Kinds that a release uses without naming them, and what shows in its manifest if it does.
static UNNAMED: [(Kind, &str); 4] = [
    (listed("ExtendedDaemonsetSetting"), "ExtendedDaemonSet"),
    (listed("HTTPRoute"), "httpRouteSelector"),
    (listed("GRPCRoute"), "grpcRouteSelector"),
    (listed("TraefikService"), "previewService"),
];

pub struct Neighbours<'a> {
    index: &'a Index<'a>,
    pub(super) own: &'a Document,
    /// The names that have been looked up in vain, each with two of the objects that have it.
    ambiguous: RefCell<BTreeMap<String, [&'a Document; 2]>>,
}

impl<'a> Neighbours<'a> {
    pub fn of(own: &'a Document, index: &'a Index<'a>) -> Self {
        Self { index, own, ambiguous: RefCell::default() }
    }

    fn namespaces<'n>(&self, namespace: &'n str) -> [Written<'n>; 2] {
        let is_open = self.own.namespace().is_none() && namespace == self.own.object.namespace();
        if is_open || namespace.is_empty() {
            [Written::Nowhere, Written::Anywhere]
        } else {
            [Written::In(namespace), Written::Nowhere]
        }
    }

    pub fn find(&self, kind: &str, namespace: &str, name: &str) -> Option<&'a Document> {
        let own = &self.own.object;
        if (kind, name) == (own.text("/kind"), own.name())
            && ["", own.namespace()].contains(&namespace)
        {
            return Some(self.own);
        }
        let found = self.index.find(self.own, kind, name, self.namespaces(namespace))?;
        let Some(rival) = found.rival else { return Some(found.first) };
        self.ambiguous.borrow_mut().insert(format!("{kind} {name}"), [found.first, rival]);
        None
    }

    /// Why an object was not found, if that is since there are several.
    pub fn ambiguity(&self, absent: &ObjectName) -> Option<String> {
        let both = *self.ambiguous.borrow().get(&format!("{} {}", absent.kind, absent.name))?;
        let [one, other] = both.map(|it| format!("{}:{}", it.file, it.root.line));
        Some(format!(
            "is ambiguous, since {one} and {other} both have that name. Give only one, or the output of kustomize build"
        ))
    }

    /// The object itself, and all that it may refer to: one for each kind and name.
    pub fn objects(&self) -> Vec<Object> {
        let (own, mut found) = (&self.own.object, BTreeMap::new());
        let mut pending = vec![own.clone()];
        let manifest = own.json().to_string();
        for (kind, _) in UNNAMED.iter().filter(|(_, sign)| manifest.contains(sign)) {
            pending
                .extend(self.related(kind, own.namespace(), own.namespace()).unwrap_or_default());
        }
        while let Some(object) = pending.pop() {
            let address = (object.text("/kind").to_owned(), object.name().to_owned());
            let refers = object == *own || address.0.ends_with("AnalysisTemplate");
            if found.insert(address, object.clone()).is_none() && refers {
                each_text(object.at("/spec"), &mut |text| pending.extend(self.named(text)));
                pending.extend(self.named(object.name()));
            }
        }
        found.into_values().collect()
    }

    /// The objects of this name in any namespace, the object's own first, and their autoscalers.
    fn named(&self, text: &str) -> Vec<Object> {
        let namespace = self.own.object.namespace();
        // Istio's routes are written as name.namespace.
        let names = [text].into_iter().chain(text.split_once('.').map(|(name, _)| name));
        let objects = names.flat_map(|name| {
            self.index.kinds_named(name).filter_map(move |kind| {
                let is_near =
                    self.index.find(self.own, kind, name, self.namespaces(namespace)).is_some();
                self.find(kind, if is_near { namespace } else { "" }, name)
            })
        });
        let scalers =
            [&HPA, &SCALED_OBJECT].into_iter().flat_map(|kind| self.related(kind, namespace, text));
        objects.map(|it| it.object.clone()).chain(scalers.flatten()).collect()
    }
}

fn each_text(value: &Value, visit: &mut dyn FnMut(&str)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter().for_each(|item| each_text(item, visit)),
        Value::Object(fields) => fields.values().for_each(|field| each_text(field, visit)),
        _ => {}
    }
}

impl Cluster for Neighbours<'_> {
    fn outlines(&self, kind: &'static Kind, namespace: &str) -> Result<Outlines, Unreadable> {
        let names = self.index.related(kind, None, self.namespaces(namespace));
        let outline = |name: String| {
            let nearest = self.find(kind.name, namespace, &name)?;
            Some((name, nearest.object.outline(kind)))
        };
        Ok(Outlines::new(names.into_iter().filter_map(outline).collect()))
    }

    fn get(&self, key: &Key) -> Result<Option<Object>, Unreadable> {
        Ok(self.find(key.kind.name, &key.namespace, &key.name).map(|it| it.object.clone()))
    }

    fn related(
        &self,
        kind: &'static Kind,
        namespace: &str,
        value: &str,
    ) -> Result<Vec<Object>, Unreadable> {
        if value.is_empty() {
            return Ok(Vec::new());
        }
        let names = self.index.related(kind, Some(value), self.namespaces(namespace));
        let nearest = names.iter().filter_map(|name| self.find(kind.name, namespace, name));
        Ok(nearest.map(|it| it.object.clone()).filter(|it| kind.files(it, value)).collect())
    }
}
