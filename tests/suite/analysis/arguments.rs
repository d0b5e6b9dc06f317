use super::*;

const TOKEN: &str = "hunter2-hunter2";

fn with_token(changes: Value) -> Sim {
    let token = json!({"name": "token", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}});
    let mut sim = started(json!({"metrics": [metric(changes)], "args": [token]}));
    sim.patch("Secret", "s", &json!({"data": {"k": "aHVudGVyMi1odW50ZXIy"}}));
    sim
}

#[test]
fn arguments_fill_queries_counts_and_conditions() {
    let provider =
        json!({"prometheus": {"address": "http://p.test", "query": "up{a={{ args.a }}}"}});
    let changes = json!({
        "count": "{{args.n}}", "interval": "1s", "successCondition": "{{args.ok}}", "provider": provider,
    });
    let args = [("a", "\"{{args.n}}\""), ("n", "2"), ("ok", "result[0] == 1")];
    let args = args.map(|(name, value)| json!({"name": name, "value": value}));
    let mut sim = started(json!({"metrics": [metric(changes)], "args": args}));
    assert_eq!(after(&mut sim, 10)["phase"], "Successful");
    assert_eq!(sim.queries(), ["up{a=\"{{args.n}}\"}"; 2]);
}

#[test]
fn a_secret_is_used_and_never_shown() {
    let query = json!({"prometheus": {"address": "http://p.test", "query": "{{args.token}}"}});
    let echo = json!({"web": {"url": "http://w.test", "method": "POST", "body": "{{args.token}}"}});
    for (changes, phase) in [
        (json!({"provider": query}), "Successful"),
        (
            json!({"provider": echo, "successCondition": format!("result == '{TOKEN}'")}),
            "Successful",
        ),
        (json!({"successCondition": "{{args.token}} > 1"}), "Error"),
        (json!({"provider": {"web": {"url": "{{args.token}}"}}}), "Error"),
    ] {
        let mut sim = with_token(changes);
        let status = after(&mut sim, 60);
        assert_eq!(status["phase"], phase, "{status:#}");
        let shown = format!("{status} {:?}", sim.events());
        assert!(!shown.contains("hunter"), "{shown}");
    }
}

#[test]
fn a_missing_secret_is_an_error() {
    let mut sim = with_token(json!({}));
    sim.delete("Secret", "s");
    assert_ends(&after(&mut sim, 0), "Error", "Unable to resolve metric arguments: args.token");
}

#[test]
fn datadog_is_asked_once_its_secret_is_there() {
    let datadog = json!({"query": "errors", "secretRef": {"name": "dd", "namespaced": true}});
    let mut sim = measuring(
        json!({"provider": {"datadog": datadog}, "successCondition": "default(result, 0) == 1"}),
    );
    let first = after(&mut sim, 5)["metricResults"][0]["measurements"][0].clone();
    assert_ends(&first, "Error", "names Secret dd.default");
    sim.patch("Secret", "dd", &json!({"data": {"api-key": "YQ==", "app-key": "Yg=="}}));
    assert_eq!(after(&mut sim, 10)["phase"], "Successful");
}
