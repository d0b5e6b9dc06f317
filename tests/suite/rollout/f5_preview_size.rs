//! F5: one function gives each ReplicaSet's size. Each test looks at every size that was written.

use super::*;

fn paused(replicas: u32, preview: u32) -> App {
    let app = App::updating(replicas, blue_green(json!({"previewReplicaCount": preview})));
    assert_eq!(app.message(), "BlueGreenPause");
    app
}

#[test]
fn f5_a_preview_below_above_at_and_without_replicas_holds_steady_until_promoted() {
    for (replicas, preview, sizes) in
        [(3, 1, &[0, 1, 3][..]), (2, 5, &[0, 5, 2]), (3, 3, &[0, 3]), (3, 0, &[0, 3])]
    {
        let mut app = paused(replicas, preview);
        let writes = app.writes().len();
        for _ in 0..100 {
            app.restart_operator();
            app.pass(1);
        }
        assert_eq!(app.writes().len(), writes);
        app.promote();
        app.rests_as("Healthy", &[("shop:2", replicas.into())]);
        assert_eq!(app.sizes("shop:2"), sizes);
    }
}

#[test]
fn f5_scaling_while_paused_moves_only_the_active_revision() {
    let mut app = paused(3, 1);
    let pause = app.status()["pauseConditions"].clone();
    for replicas in [6, 2] {
        app.edit(json!({"replicas": replicas}));
        app.pass(MINUTE);
        assert_eq!(
            (&app.status()["pauseConditions"], &app.status()["HPAReplicas"]),
            (&pause, &json!(replicas))
        );
    }
    app.promote();
    app.rests_as("Healthy", &[("shop:2", 2)]);
    assert_eq!((app.sizes("shop:2"), app.sizes("shop:1")), (vec![0, 1, 2], vec![0, 3, 6, 2, 0]));
}

#[test]
fn f5_the_first_deploy_goes_straight_to_full_size() {
    let app = App::healthy(3, blue_green(json!({"previewReplicaCount": 1})));
    assert_eq!((app.sizes("shop:1"), app.said("RolloutPaused")), (vec![0, 3], 0));
}

#[test]
fn f5_a_full_promotion_while_paused() {
    let mut app = paused(3, 1);
    app.command(json!({"promoteFull": true}));
    app.rests_as("Healthy", &[("shop:2", 3)]);
    assert_eq!(app.sizes("shop:2"), [0, 1, 3]);
}

#[test]
fn f5_automatic_promotion_still_previews() {
    let app = App::updating(
        3,
        blue_green(json!({"previewReplicaCount": 1, "autoPromotionEnabled": true})),
    );
    assert_eq!(
        (app.sizes("shop:2"), app.said("RolloutPaused"), app.phase().as_str()),
        (vec![0, 1, 3], 0, "Healthy")
    );
}

#[test]
fn f5_an_approval_does_not_pass_to_the_next_revision() {
    let mut app = paused(3, 1);
    app.promote();
    assert_eq!(app.status()["blueGreen"]["scaleUpPreviewCheckPoint"], true);
    app.deploy("shop:3");
    app.rests_as("Paused", &[("shop:1", 3), ("shop:3", 1)]);
    assert_eq!(
        (app.sizes("shop:3"), &app.status()["blueGreen"]["scaleUpPreviewCheckPoint"]),
        (vec![0, 1], &Value::Null)
    );
}

#[test]
fn f5_an_abort_while_paused_leaves_the_active_revision_alone() {
    let mut app = paused(3, 1);
    app.command(json!({"abort": true}));
    app.rests_as("Degraded", &[("shop:1", 3)]);
    assert_eq!((app.sizes("shop:2"), app.sizes("shop:1")), (vec![0, 1, 0], vec![0, 3]));
}

#[test]
fn f5_pausing_after_approval_goes_back_to_the_preview_size() {
    let mut app = paused(3, 1);
    app.promote();
    app.edit(json!({"paused": true}));
    app.rests_as("Paused", &[("shop:1", 3), ("shop:2", 1)]);
    app.edit(json!({"paused": false}));
    app.rests_as("Healthy", &[("shop:2", 3)]);
}
