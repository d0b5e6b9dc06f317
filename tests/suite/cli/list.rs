//! `list`, on what it asks for and prints.

use serde_json::{Value, json};

use super::server::{Server, listing, object, refusal};

fn canary(name: &str, phase: &str) -> Value {
    let mut canary = object(name, json!({"targetRef": {"kind": "Deployment", "name": "web"}}));
    let born = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(75);
    canary["metadata"]["creationTimestamp"] = json!(born.to_string());
    let history = json!({"latest": {"images": ["shop:v1", "odd\u{1b}[2J"]}});
    canary["status"] = json!({"phase": phase, "lastAppliedSpec": "v1-a", "history": history});
    canary
}

#[test]
fn a_list_has_images_and_age_for_one_request_a_kind() {
    let server = Server::start(|request| match request.path.ends_with("/canaries") {
        true => listing(&[canary("shop", "Succeeded")]),
        false => listing(&[]),
    });
    server.says("list -l team=a -o wide", 0, "3d shop:v1,odd [2J v1-a deployment/web");
    let requests = server.requests("GET");
    assert_eq!(requests.len(), 4);
    assert!(requests.iter().all(|it| it.query.contains("labelSelector=team%3Da")), "{requests:?}");
    assert!(server.run("list").1.ends_with("3d shop:v1,odd [2J"));
    let listed: Value = serde_json::from_str(&server.run("list -o json").1).unwrap();
    assert_eq!(listed["items"][0]["images"][0], "shop:v1");
}

#[test]
fn a_watch_prints_each_change_once_and_what_went_while_it_was_broken() {
    let mut watches = 0;
    let server = Server::start(move |request| {
        if !request.path.ends_with("/canaries") {
            return refusal(404);
        } else if !request.query.contains("watch=true") && watches == 0 {
            return listing(&[canary("cart", "Initialized"), canary("shop", "Initialized")]);
        } else if !request.query.contains("watch=true") {
            return listing(&[canary("shop", "Progressing")]);
        }
        watches += 1;
        // The type comes first, as it does from an API server.
        let event = |kind: &str, object: Value| format!(r#"{{"type":"{kind}","object":{object}}}"#);
        let changed = event("MODIFIED", canary("shop", "Progressing"));
        let expired = event("ERROR", refusal(410));
        if watches == 1 {
            json!(format!("{changed}\n{changed}\n{expired}\n"))
        } else {
            refusal(403)
        }
    });
    let (code, printed) = server.run("list -w");
    let rows: Vec<&str> =
        printed.split("canary/").skip(1).filter_map(|row| row.split(" -").next()).collect();
    assert_eq!(rows, ["cart Initialized", "shop Initialized", "shop Progressing", "cart Gone"]);
    assert!(code == 1 && printed.contains("cannot watch canaries"), "{printed}");
    assert_eq!(printed.matches("PHASE").count(), 1);
}
