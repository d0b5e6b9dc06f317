//! What a run that asks for too much is told, and that a large one of the usual sort is not.

use super::*;

#[test]
fn a_costly_condition_is_an_error_that_says_so() {
    let condition = format!("result[map(1..700, map(1..700, '{}'))] == 1", "x".repeat(4000));
    let mut sim = measuring(json!({"successCondition": condition, "consecutiveErrorLimit": 0}));
    assert_ends(&after(&mut sim, 1), "Error", "it takes too");
}

#[test]
fn texts_are_bounded_in_their_sum() {
    let header = |n| json!({"key": format!("h{n}"), "value": "{{args.a}}".repeat(10)});
    let web = json!({"url": "http://a", "headers": (0..1000).map(header).collect::<Value>()});
    let args = json!([{"name": "a", "value": "x".repeat(100_000)}]);
    let mut sim =
        started(json!({"args": args, "metrics": [metric(json!({"provider": {"web": web}}))]}));
    assert_ends(
        &after(&mut sim, 1),
        "Error",
        "takes too much memory, with all else that this object asks for",
    );
}

#[test]
fn a_hundred_plain_patterns_fit_and_a_hundred_costly_ones_do_not() {
    for (pattern, phase, words) in
        [("(?i)^RATE-[0-9]+$|", "Successful", ""), (r"rate|\w{16}", "Error", "dryRun takes too")]
    {
        let metrics: Value =
            (0..100).map(|n| metric(json!({"name": format!("rate-{n}")}))).collect();
        let rules: Value =
            (0..100).map(|n| json!({"metricName": format!("{pattern}{n}")})).collect();
        assert_ends(
            &after(&mut started(json!({"metrics": metrics, "dryRun": rules})), 1),
            phase,
            words,
        );
    }
}

#[test]
fn measurements_are_kept_only_as_far_as_they_fit_in_a_status() {
    let web = json!({"web": {"url": "http://echo", "method": "POST", "body": "x".repeat(2000)}});
    let each = |n| json!({"name": format!("m{n}"), "interval": "1s", "count": 15, "provider": web});
    let retention = json!([{"metricName": ".*", "limit": 1000}]);
    let mut sim = started(
        json!({"metrics": (0..50).map(each).collect::<Value>(), "measurementRetention": retention}),
    );
    let status = after(&mut sim, 60);
    assert_eq!(
        (&status["phase"], &status["metricResults"][0]["count"]),
        (&json!("Successful"), &json!(15))
    );
    assert!(status.to_string().len() < 400_000);
}
