//! `penstock set image`.

use std::collections::BTreeMap;
use std::error::Error;
use std::process::ExitCode;

use clap::Args;
use clap_complete::ArgValueCompleter;
use serde::Serialize;
use serde_json::{Value, json};

use super::edit::template_in;
use super::{ClusterFlags, TargetFlags, name_of};
use crate::base::fields;
use crate::cli::screen::{OutputFlag, print, print_json, warn};
use crate::cli::{Exit, completion};
use crate::object::tracking::{Deployer, deployer};
use crate::release::overview::Outcome;

const LISTS: [&str; 2] = ["initContainers", "containers"];
const ALL: &str = "*";

#[derive(Args)]
pub struct Flags {
    /// As in kubectl: canary/shop, ro/shop or eds/agent
    #[arg(value_name = "KIND/NAME", add = ArgValueCompleter::new(completion::releases))]
    object: String,
    /// A container or init container and its new image. The name * stands for all the others
    #[arg(value_name = "CONTAINER=IMAGE", required = true)]
    images: Vec<String>,
    #[command(flatten)]
    cluster: ClusterFlags,
    #[command(flatten)]
    output: OutputFlag,
}

#[derive(Serialize)]
struct Change {
    container: String,
    from: String,
    to: String,
}

pub fn set(flags: &Flags) -> Exit {
    let (name, pairs) = match flags.images.split_first() {
        Some((name, rest)) if !flags.object.contains('/') && !name.contains('=') => {
            (Some(name.clone()), rest)
        }
        _ => (None, &flags.images[..]),
    };
    let images = parse(pairs)?;
    let target = TargetFlags { object: flags.object.clone(), name, cluster: flags.cluster.clone() }
        .open()?;
    let (place, screen) = (target.template()?, flags.output.screen());
    let object = name_of(&place.key);
    let (changes, tool, view) = target.console.edit(&place.key, |holder| {
        let pod = &template_in(holder, &place)?["spec"];
        let (lists, changes) =
            with_images(pod, &images).map_err(|why| format!("{object} {why}"))?;
        let patch = (!changes.is_empty()).then(|| place.patch(json!({"spec": lists})));
        Ok::<_, Box<dyn Error>>((patch, (changes, deployer(holder), target.stored_view(holder))))
    })?;
    if let Some(tool) = tool.filter(|_| !changes.is_empty()) {
        let (when, source) = match tool {
            Deployer::Flux | Deployer::ArgoCd => ("when it next applies it", "Git"),
            Deployer::Helm => {
                ("at the next upgrade, or fail on the conflict", "the chart's values")
            }
        };
        warn(&format!(
            "{tool} manages {object}, and will put the image back {when}. Change it in {source} too"
        ));
    }
    if screen.is_json {
        let tool = tool.map(|it| it.to_string());
        print_json(&json!({"object": object, "changes": changes, "deployer": tool}))?;
        return Ok(ExitCode::SUCCESS);
    }
    let told = |Change { container, from, to }: &Change| {
        format!("{object}: {container} changed from {from} to {to}")
    };
    let mut lines: Vec<String> = changes.iter().map(told).collect();
    if changes.is_empty() {
        lines.push(format!("{object} is unchanged"));
        if matches!(view.outcome, Outcome::Failed(_)) {
            let (name, flags) = (target.name(), &target.flags);
            lines.push(format!("That revision failed. To try again: penstock retry {name}{flags}"));
        }
    } else {
        lines.extend(target.outlook(&view));
    }
    print(&screen.lines(&lines))?;
    Ok(ExitCode::SUCCESS)
}

/// The image for each container's name.
fn parse(pairs: &[String]) -> Result<BTreeMap<&str, &str>, String> {
    let is_word = |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_graphic());
    let mut images = BTreeMap::new();
    for pair in pairs {
        let (name, image) = (pair.split_once('='))
            .filter(|(name, image)| is_word(name) && is_word(image) && !image.contains('='))
            .ok_or_else(|| format!("{pair:?} is not like CONTAINER=IMAGE"))?;
        if images.insert(name, image).is_some_and(|earlier| earlier != image) {
            return Err(format!("{name} is given two images"));
        }
    }
    if images.is_empty() { Err("give at least one CONTAINER=IMAGE".to_owned()) } else { Ok(images) }
}

/// The lists of the pod's spec that change, each whole, since a merge patch replaces a list.
fn with_images(pod: &Value, images: &BTreeMap<&str, &str>) -> Result<(Value, Vec<Change>), String> {
    let (mut lists, mut changes, mut names) = (json!({}), Vec::new(), Vec::new());
    for list in LISTS {
        let (mut containers, before) = (fields::items(&pod[list]).to_vec(), changes.len());
        for container in containers.iter_mut().filter(|it| it.is_object()) {
            let [name, from] =
                ["name", "image"].map(|it| container[it].as_str().unwrap_or_default().to_owned());
            let image = images.get(name.as_str()).or_else(|| images.get(ALL));
            if let Some(&to) = image.filter(|to| **to != from) {
                container["image"] = json!(to);
                changes.push(Change { container: name.clone(), from, to: to.to_owned() });
            }
            names.push(name);
        }
        if changes.len() > before {
            lists[list] = containers.into();
        }
    }
    match images.keys().find(|name| **name != ALL && !names.iter().any(|it| it == *name)) {
        Some(name) => Err(format!("has no container {name:?}: it has {}", names.join(", "))),
        None => Ok((lists, changes)),
    }
}
