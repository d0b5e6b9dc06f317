//! The primary's own copies of the ConfigMaps and Secrets, which hold the promoted values.

use serde_json::json;

use crate::canary::config::Config;
use crate::canary::observe::Subjects;
use crate::model::{Order, Wanted, fields};

pub fn copies(subjects: &Subjects) -> Vec<Wanted> {
    let copy = |Config { source, copy }: &Config| {
        let exactly = |pointer: &str| fields::exactly(source.at(pointer), copy.at(pointer));
        let content = json!({"type": source.at("/type"), "data": exactly("/data"), "binaryData": exactly("/binaryData")});
        super::with_labels_of(source, subjects, copy.with(Order::Grow, content))
    };
    subjects.configs.iter().map(copy).collect()
}
