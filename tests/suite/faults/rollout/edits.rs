//! What people do to a Rollout's manifests, and what must still work afterwards.

use super::*;

/// Texts of a spec, and their mistyped forms.
const TYPOS: [[&str; 2]; 12] = [
    [r#""duration":10"#, r#""duration":"1d""#],
    [r#""duration":10"#, r#""duration":"1d""#],
    [r#""strategy":"#, r#""restartAt":"soon","strategy":"#],
    [r#""strategy":"#, r#""stratgey":"#],
    [r#""matchLabels":{"app":"shop"}"#, r#""matchLabels":{"app":"nope"}"#],
    [r#""live""#, r#""nope""#],
    [r#""next""#, r#""nope""#],
    [r#""check""#, r#""nope""#],
    [r#""pods""#, r#""nope""#],
    [r#""trafficRouting":{"#, r#""trafficRouting":{"apisix":{},"#],
    [r#""route-"#, r#""nope-"#],
    [r#""route-"#, r#""nope-"#],
];

fn edit(said: String, change: impl Fn(&mut App) + 'static) -> Action<App> {
    action(said, move |app: &mut App| {
        change(app);
        app.sync();
    })
}

/// The one of two names that is not in use.
fn other<T: PartialEq + Copy>(names: [T; 2], used: T) -> T {
    names[usize::from(names[0] == used)]
}

pub fn any(dice: &mut Dice) -> Action<App> {
    let prunes = dice.below(2) == 0;
    match dice.below(22) {
        0..5 => {
            let [right, wrong] = dice.pick(&TYPOS);
            action(format!("mistype {right} as {wrong}"), move |app: &mut App| {
                if !app.rollout().is_null() {
                    app.mistype(right, wrong);
                }
            })
        }
        5 | 6 => edit("apply the manifests".to_owned(), |_| {}),
        7..10 => {
            let index = dice.below(7);
            action(format!("delete what it refers to, number {index}"), move |app: &mut App| {
                let git = &app.manifests;
                let (kind, name) = [
                    ("Service", git.services[0]),
                    ("Service", git.services[1]),
                    (git.routing().0, git.route),
                    (git.routing().0, git.route),
                    ("DestinationRule", "shop"),
                    ("AnalysisTemplate", "check"),
                    ("Deployment", "pods"),
                ][index];
                app.delete(kind, name);
            })
        }
        10..12 => {
            let name =
                dice.pick(&["basic", "unrouted", "routed", "dynamic", "blue-green", "verified"]);
            edit(format!("change the strategy to {name}"), move |app| {
                app.manifests.strategy = strategy(name)
            })
        }
        12 | 13 => {
            let router = dice.pick(&ROUTERS);
            edit(format!("change the router to {router}"), move |app| {
                // Only these can swap two Services.
                let swaps = !["subsets", "nginx"].contains(&router);
                if swaps || app.manifests.strategy["canary"]["pingPong"].is_null() {
                    app.manifests.router = router;
                }
            })
        }
        14 => edit(format!("rename the route, and prune: {prunes}"), move |app| {
            let (kind, old) = (app.manifests.routing().0, app.manifests.route);
            app.manifests.route = other(["route-a", "route-b"], old);
            if prunes {
                app.delete(kind, old);
            }
        }),
        15 => edit(format!("rename the Services, and prune: {prunes}"), move |app| {
            let old = app.manifests.services;
            app.manifests.services = other([["live", "next"], ["front", "back"]], old);
            old.iter().filter(|_| prunes).for_each(|name| app.delete("Service", name));
        }),
        16 => action("revert", |app: &mut App| revert(app)),
        17 => edit("rename the Rollout".to_owned(), |app| {
            let name = other(["shop", "store"], app.manifests.name);
            if app.get("Rollout", name).is_null() {
                app.manifests.name = name;
            }
        }),
        18 | 19 => {
            let how = dice.pick(&["the Rollout", "the Rollout", "in the foreground", "everything"]);
            action(format!("delete {how}"), move |app: &mut App| {
                let name = app.manifests.name;
                match how {
                    "everything" => app.delete_everything(),
                    "in the foreground" => app.delete_in_foreground("Rollout", name),
                    _ => app.delete("Rollout", name),
                }
            })
        }
        _ => action("restart the pods", |app: &mut App| app.restart()),
    }
}

fn revert(app: &mut App) {
    let promoted = image_of(&stable(app)).to_owned();
    if !promoted.is_empty() {
        app.push(&promoted);
    }
}

/// Long enough for the longest wait for pods, and for every drain, with the clock set back.
const LONGEST_STOP: u64 = 600;

fn holds(condition: bool, invariant: u8, otherwise: &str) -> Outcome {
    ensure(condition, &format!("invariant {invariant} is broken: {otherwise}"))
}

pub fn stop(app: &mut App, how: Stop) -> Outcome {
    app.run_until(LONGEST_OVERLAP, |sim| !sim.has_two_leaders()).map_err(|it| it.to_string())?;
    app.wait(0)?;
    if app.rollout().is_null() || app.is_being_deleted() {
        return ends_deleted(app);
    }
    // An undo has stopped it already, and the stable revision may be the one that is leaving.
    if app.status()["undo"].is_object() {
        return Ok(());
    }
    let (promoted, name) = (stable(app), app.manifests.name);
    let has_template = !app.manifests.by_reference || !app.get("Deployment", "pods").is_null();
    if promoted.is_null() || how == Stop::Revert && !has_template {
        return Ok(());
    }
    match how {
        Stop::Revert => revert(app),
        Stop::Abort if app.elapsed().as_secs().is_multiple_of(2) => {
            app.give("Rollout", name, "abort", "latest");
        }
        Stop::Abort => {
            app.patch("Rollout", name, &json!({"status": {"abort": true, "promoteFull": null}}))
        }
    }
    // The progress deadline must not get the credit.
    app.wait(1)?;
    let status = app.status();
    let is_over = status["currentPodHash"] == status["stableRS"]
        && stable(app)["metadata"]["uid"] == promoted["metadata"]["uid"];
    holds(
        is_over || how == Stop::Abort && status["abortedAt"].is_string(),
        8,
        &format!("{how:?} is not taken"),
    )?;

    app.wait(LONGEST_STOP)?;
    let (stable, status) = (stable(app), app.status());
    let by_pods =
        status["canary"]["weights"].is_null() && status["blueGreen"]["activeSelector"].is_null();
    let needed = if by_pods { app.rollout()["spec"]["replicas"].as_u64() } else { Some(1) };
    if stable["status"]["readyReplicas"].as_u64() < needed {
        return Ok(());
    }
    for set in app
        .list("ReplicaSet")
        .iter()
        .filter(|set| set["metadata"]["uid"] != stable["metadata"]["uid"])
    {
        let set_name = text(&set["metadata"]["name"]);
        let is_ours = set["metadata"]["ownerReferences"][0]["name"] == name;
        let has_pods = by_pods && is_ours && set["spec"]["replicas"] != 0;
        holds(
            app.rollout_share(name, &set_name) == 0 && !has_pods,
            8,
            &format!("{set_name} still has traffic"),
        )?;
    }
    Ok(())
}

/// It goes, unless its pods are all that serves for a Deployment whose own do not start.
pub fn ends_deleted(app: &mut App) -> Outcome {
    app.wait(LONGEST_STOP)?;
    let workload = app.get("Deployment", "pods");
    let is_stuck =
        workload["status"]["readyReplicas"].as_u64() < workload["spec"]["replicas"].as_u64();
    ensure(app.list("Rollout").is_empty() || is_stuck, "a deleted Rollout does not go")?;
    holds(workload["spec"]["replicas"] != 0, 10, "the Deployment was left with no pod")?;
    leaves_no_route_shifted(app)
}

pub fn leaves_no_route_shifted(app: &App) -> Outcome {
    let left = app.routes_left_shifted();
    holds(left.is_empty(), 9, &format!("{left:?} was not put back"))
}
