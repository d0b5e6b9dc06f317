//! `penstock migrate --back`: statuses that upstream can take up, with no release and no stale verdict.

use std::error::Error;
use std::sync::Arc;
use std::thread::sleep;

use serde_json::Value;

use crate::base::text::counted;
use crate::cli::releases::finalizers::{self, OPERATORS_REPLY};
use crate::cli::run;
use crate::cli::screen::print;
use crate::engine::Served;
use crate::kinds::{RELEASES, Release};
use crate::object::{Change, Key, Object};
use crate::release::hand_back;
use crate::runtime::{Console, Failure};

/// The releases that the operator with these flags serves.
struct Selection {
    console: Console,
    is_everywhere: bool,
    machines: Vec<Arc<dyn Served>>,
}

pub fn hand_back(flags: run::Flags, is_dry_run: bool) -> Result<(), Box<dyn Error>> {
    let selection = Selection::of(flags)?;
    let (found, mut follower) =
        (selection.list()?, selection.console.follow(selection.is_everywhere)?);
    let mut objections = 0;
    for (release, key, owner) in &found {
        let view = follower.look(|cluster| (release.overview)(owner, cluster))?;
        if let Some(why) =
            hand_back::objection(owner, &view).or_else(|| (release.unfit_for_upstream)(owner))
        {
            print(&format!("{key}\n  ! {}\n", why.replace(char::is_control, " ")))?;
            objections += 1;
        }
    }
    if objections > 0 {
        return Err("nothing was written: with Penstock running, correct what is marked with !, or let it come to rest".into());
    }
    if is_dry_run {
        return Ok(print(&format!("{} can be handed back.\n", counted(found.len(), "release")))?);
    }

    let mut is_changed = false;
    for (release, key, owner) in &found {
        if let Some(patch) = patch(release, owner) {
            selection.console.patch_status(key, &patch).map_err(|it| still_runs(key, &it))?;
            is_changed = true;
        }
    }
    if is_changed {
        sleep(OPERATORS_REPLY);
    }
    let found = selection.list()?;
    if let Some((_, key, _)) = found.iter().find(|(release, _, it)| patch(release, it).is_some()) {
        return Err(still_runs(key, &"its status is Penstock's again").into());
    }
    for (_, key, owner) in &found {
        finalizers::release(&selection.console, key, owner)?;
    }
    Ok(print(&format!(
        "{} handed back. Start upstream before you change any of them.\n",
        counted(found.len(), "release")
    ))?)
}

fn patch(release: &Release, owner: &Object) -> Option<Value> {
    Change::guarded_patch(&hand_back::status(owner, (release.for_upstream)(owner)), owner)
}

fn still_runs(key: &Key, what: &dyn std::fmt::Display) -> String {
    format!("{key}: {what}. Stop Penstock, or switch this API off, and run this again")
}

impl Selection {
    fn of(flags: run::Flags) -> Result<Self, Box<dyn Error>> {
        let (options, machines) = flags.resolve()?;
        let is_everywhere = options.namespace.is_none();
        Ok(Self {
            console: Console::open(options.connection, options.namespace)?,
            is_everywhere,
            machines,
        })
    }

    fn list(&self) -> Result<Vec<(&'static Release, Key, Object)>, Failure> {
        let mut found = Vec::new();
        for release in &RELEASES {
            let Some(machine) = self.machines.iter().find(|it| it.kind() == release.kind) else {
                continue;
            };
            for owner in self.console.list(release.kind, self.is_everywhere)? {
                let key = Key::new(release.kind, owner.namespace(), owner.name());
                found.extend(machine.concerns(&owner).then_some((release, key, owner)));
            }
        }
        Ok(found)
    }
}
