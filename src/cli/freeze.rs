//! `penstock freeze` and `unfreeze`: one ReleasePolicy that selects everything.

use std::process::ExitCode;

use clap::Args;
use serde_json::json;

use super::Exit;
use super::releases::ClusterFlags;
use super::screen::{Screen, print};
use crate::base::time::parse_duration;
use crate::base::{Time, fields};
use crate::object::kind::RELEASE_POLICY;
use crate::object::{Key, Object};
use crate::release::rules::{Freeze, Policy};
use crate::runtime::{Console, Failure, now};

const NAME: &str = "penstock-freeze";

#[derive(Args)]
#[command(mut_arg("namespace", |flag| flag.hide(true)))]
pub struct Flags {
    /// Why, as each release that is held will say
    #[arg(long, value_name = "TEXT", value_parser = reason)]
    reason: String,
    /// When it ends by itself, as in 2h or 2027-12-20T18:00:00+01:00 [default: at an unfreeze]
    #[arg(long, value_name = "TIME", value_parser = end)]
    until: Option<Time>,
    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Args)]
#[command(mut_arg("namespace", |flag| flag.hide(true)))]
pub struct Unfreeze {
    #[command(flatten)]
    cluster: ClusterFlags,
}

fn reason(text: &str) -> Result<String, &'static str> {
    super::given(Some(text.to_owned())).ok_or("say why, in a few words")
}

fn end(text: &str) -> Result<Time, &'static str> {
    let time = parse_duration(text).map(|span| now() + span).ok().or(Time::parse(text));
    let time =
        time.ok_or("write a duration such as 2h, or a time such as 2027-12-20T18:00:00+01:00")?;
    Some(time.whole_seconds()).filter(|time| *time > now()).ok_or("that is past: name a later time")
}

/// Whoever names a namespace does not mean the whole cluster.
fn open(cluster: &ClusterFlags) -> Result<Console, Box<dyn std::error::Error>> {
    if cluster.namespace.is_some() {
        let cure = "For one namespace, apply a ReleasePolicy with a freeze and a namespaceSelector";
        return Err(format!("this is about the whole cluster, so leave out -n. {cure}").into());
    }
    cluster.open()
}

/// The one that is in force.
fn freeze_of(policy: &Object) -> Option<Freeze> {
    Policy::parse(policy).ok()?.freeze.filter(|freeze| freeze.is_on(now()))
}

fn say(line: String) -> std::io::Result<()> {
    print(&Screen::new(false).line(&[line.into()]))
}

pub fn freeze(flags: &Flags) -> Exit {
    let console = open(&flags.cluster)?;
    let policy = json!({
        "apiVersion": RELEASE_POLICY.api_version,
        "kind": RELEASE_POLICY.name,
        "metadata": {"name": NAME},
        "spec": {
            "selector": null,
            "namespaceSelector": null,
            "freeze": {"reason": flags.reason, "from": null, "until": flags.until},
        },
    });
    let key = Key::new(&RELEASE_POLICY, "", NAME);
    // Leave to go through a freeze that has ended must not count for this one.
    if console
        .list(&RELEASE_POLICY, true)?
        .iter()
        .any(|it| it.name() == NAME && freeze_of(it).is_none())
    {
        console.delete(&key)?;
    }
    match console.create(&RELEASE_POLICY, &fields::without_nulls(policy.clone()).into()) {
        Err(Failure::Conflict(_)) => console.patch(&key, &policy)?,
        created => _ = created?,
    }
    let end = flags.until.map_or("penstock unfreeze".to_owned(), |time| time.to_string());
    say(format!(
        "Frozen until {end}: no release starts or takes more traffic. Rollbacks and scaling go on."
    ))?;
    Ok(ExitCode::SUCCESS)
}

pub fn unfreeze(flags: &Unfreeze) -> Exit {
    let console = open(&flags.cluster)?;
    let was_frozen = console.delete(&Key::new(&RELEASE_POLICY, "", NAME))?;
    say(if was_frozen { "Unfrozen." } else { "No penstock freeze was in force." }.to_owned())?;
    for object in console.list(&RELEASE_POLICY, true)? {
        if let Some(freeze) = freeze_of(&object) {
            say(format!(
                "ReleasePolicy {} still freezes what it selects: {}",
                object.name(),
                freeze.reason
            ))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
