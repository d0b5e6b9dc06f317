//! `penstock check`, on what it really prints.

use serde_json::{Value, json};

use super::piped;

const CANARY: &str = include_str!("../../../examples/traefik/canary.yaml");
const DEPLOYMENT: &str = include_str!("../../../examples/traefik/deployment.yaml");
const ROLLOUT: &str = include_str!("../../../examples/rollouts/traefik.yaml");
const FLEET: &str = include_str!("../../../examples/daemonsets/judged.yaml");
const TEMPLATE: &str = "apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata: {name: errors}
spec:
  args: [{name: pause}]
  metrics:
    - name: errors
      interval: '{{args.pause}}'
      count: 3
      successCondition: result[0] < 0.1
      provider: {prometheus: {query: errors}}
";

fn shop() -> String {
    format!("{CANARY}---\n{DEPLOYMENT}")
}

/// With one edit, a finding names the line that holds `at`, and goes on with `expected`.
#[track_caller]
fn finds(source: &str, [old, new]: [&str; 2], at: &str, expected: &str) {
    assert!(source.contains(old), "{old}");
    let edited = source.replacen(old, new, 1);
    let line = edited.lines().position(|line| line.contains(at)).unwrap() + 1;
    let (code, printed) = piped("check -", &edited);
    assert!(printed.contains(&format!("<stdin>:{line}: {expected}")), "{printed}");
    assert_eq!(code, i32::from(expected.starts_with("error")));
}

#[test]
fn the_examples_have_no_error_and_no_trap() {
    let (code, printed) = piped("check --strict examples", "");
    assert!(code == 0 && printed.contains("kinds: 0 errors, 0 warnings."), "{printed}");
    assert_eq!(
        piped("check -", TEMPLATE).1,
        "Checked 1 object of Penstock's kinds: 0 errors, 0 warnings.\n"
    );
}

#[test]
fn a_mistake_is_reported_with_its_line_its_field_and_its_cure() {
    let (shop, canary) = (&shop(), "error: Canary/shop:");
    for (edit, expected) in [
        (
            ["stepWeight: 20", "stepWeigth: 20"],
            "spec.analysis.stepWeigth is no known field: did you mean stepWeight?",
        ),
        (
            ["stepWeight: 20", "stepWeight: 120"],
            "spec.analysis.stepWeight is 120: use a whole percentage",
        ),
        (
            ["stepWeight: 20", "stepWeight: 20%"],
            "spec.analysis.stepWeight is a string: give a number",
        ),
        (["interval: 4s", "interval: 4"], "spec.analysis.interval is a number: put it in quotes"),
        (
            ["provider: traefik", "provider: kuma"],
            "spec.provider is \"kuma\", a provider that is not built",
        ),
        (
            ["name: request-duration", "name: latency"],
            "spec.analysis.metrics[1].name is \"latency\"",
        ),
        (
            ["kind: Deployment", "kind: Deploymnet"],
            "spec.targetRef.kind is \"Deploymnet\": did you mean Deployment?",
        ),
        (
            ["flagger.app/v1beta1", "flagger.app/v1alpha3"],
            "apiVersion is \"flagger.app/v1alpha3\": use flagger.app/v1beta1",
        ),
    ] {
        finds(shop, edit, edit[1], &format!("{canary} {expected}"));
    }
    finds(
        shop,
        ["kind: Canary", "kind: Canry"],
        "Canry",
        "error: Canry/shop: kind is \"Canry\": did you mean Canary?",
    );
    finds(
        shop,
        ["kind: Canary", "kind: Ｃａｎａｒｙ"],
        "Ｃ",
        "error: Ｃａｎａｒｙ/shop: kind is \"Ｃａｎａｒｙ\": use only ASCII letters",
    );
    finds(
        ROLLOUT,
        ["setWeight: 25", "setWeight: 125"],
        "125",
        "error: Rollout/shop: spec.strategy.canary.steps[0].setWeight comes to 125",
    );
    finds(
        ROLLOUT,
        ["readinessProbe", "readynessProbe"],
        "readyness",
        "warning: Rollout/shop: spec.template.spec.containers[0].readynessProbe is no known field: did you mean readinessProbe?",
    );
    finds(
        FLEET,
        ["replicas: 2", "replicas: 0"],
        "replicas: 0",
        "error: ExtendedDaemonSet/agent: spec.strategy.canary.replicas is no usable amount",
    );
    finds(
        FLEET,
        ["{{ nodes }}", "{{ hosts }}"],
        "query:",
        "error: MetricTemplate/delivered: spec.query does not render",
    );
    finds(
        TEMPLATE,
        ["< 0.1", "<"],
        "successCondition",
        "error: AnalysisTemplate/errors: metrics[errors].successCondition cannot be read",
    );
    finds(
        FLEET,
        ["{name: delivered}", "{name: sent}"],
        "{name: sent}",
        "note: ExtendedDaemonSet/agent: spec.strategy.canary.analysis.metrics[0].templateRef names MetricTemplate sent.default, which is not in these files",
    );
}

#[test]
fn each_trap_is_a_warning() {
    let shop = &shop();
    let metrics = &CANARY[CANARY.find("    metrics:").unwrap()..];
    let scaler = "  autoscalerRef: {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, name: shop}\n  service:";
    let hpa = "kind: HorizontalPodAutoscaler\nmetadata: {name: a}\nspec: {scaleTargetRef: {kind: Rollout, name: shop}}\n---\napiVersion: v1\nkind: Service";
    for (source, edit, at, expected) in [
        (&**shop, [metrics, ""], "analysis:", "Canary/shop: spec.analysis cannot fail"),
        (
            shop,
            ["min: 99", "max: 100"],
            "name: request-success",
            "Canary/shop: spec.analysis.metrics[0] cannot fail",
        ),
        (
            shop,
            ["interval: 5s", "onNoData: pass"],
            "onNoData",
            "Canary/shop: spec.analysis.metrics[0].onNoData is pass, so NaN passes",
        ),
        (
            shop,
            ["max: 300", "max: 500"],
            "max: 500",
            "Canary/shop: spec.analysis.metrics[1].thresholdRange.max is 500ms, where none of Traefik's default buckets ends, so a steady 301ms cannot be shown to meet it",
        ),
        (
            shop,
            ["  service:", scaler],
            "replicas: 2",
            "Deployment/shop: spec.replicas is set beside an autoscaler",
        ),
        (
            shop,
            ["preStop:", "postStart:"],
            "name: app",
            "Deployment/shop: spec.template.spec.containers[0] has no preStop hook",
        ),
        (
            ROLLOUT,
            ["preStop:", "postStart:"],
            "name: app",
            "Rollout/shop: spec.template.spec.containers[0] has no preStop hook",
        ),
        (
            ROLLOUT,
            ["kind: Service", hpa],
            "replicas: 4",
            "Rollout/shop: spec.replicas is set beside an autoscaler",
        ),
        (
            TEMPLATE,
            ["'{{args.pause}}'", "1m\n      failureLimit: 3"],
            "failureLimit",
            "AnalysisTemplate/errors: metrics[errors].failureLimit is not below count",
        ),
        (
            TEMPLATE,
            ["successCondition: result[0] <", "failureCondition: result[0] >"],
            "- name: errors",
            "AnalysisTemplate/errors: metrics[errors] says nothing of NaN",
        ),
    ] {
        finds(source, edit, at, &format!("warning: {expected}"));
        assert_eq!(piped("check --strict -", source.replacen(edit[0], edit[1], 1)).0, 1);
    }
}

#[test]
fn files_as_people_save_them_give_the_same_result() {
    let clean = shop().replace("max: 300", "max: 500");
    let objects: Vec<Value> = serde_saphyr::from_multiple(&clean).unwrap();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    let utf16 = |bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).encode_utf16().flat_map(bytes).collect()
    };
    let anchored = clean
        .replace("    name: shop\n  progress", "    name: *name\n  progress")
        .replacen("  name: shop", "  name: &name shop", 1)
        .replacen("interval: 5s", "<<: &window {interval: 5s}", 1)
        .replacen("  interval: 5s", "  <<: *window", 1);
    let unrelated = "apiVersion: argoproj.io/v1alpha1\nkind: Application\nspec: 3\n---\napiVersion: canaries.flanksource.com/v1\nkind: Canary\n";
    let variants: [Vec<u8>; 11] = [
        clean.replace('\n', "\r\n").into(),
        format!("\u{feff}{clean}").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        format!("---\n# Source: shop/templates/empty.yaml\n---\n\n---\n{clean}---\n").into(),
        format!("{clean}---\n{unrelated}").into(),
        anchored.into(),
        format!("{list:#}").replace("  ", "\t").into(),
        serde_saphyr::to_string(&list).unwrap().into(),
        format!("{:#}\n{:#}\n", objects[0], objects[1]).into(),
        json!(objects).to_string().into(),
    ];
    let outcome = |bytes: &[u8]| {
        let printed = piped("check -ojson -", bytes).1;
        let mut report: Value = serde_json::from_str(&printed).unwrap();
        assert!(report["findings"][0]["line"].take().as_u64() > Some(0), "{printed}");
        (report, piped("simulate -", bytes))
    };
    let expected = outcome(clean.as_bytes());
    assert_eq!(expected.0["findings"][0]["field"], "spec.analysis.metrics[1].thresholdRange.max");
    for (index, variant) in variants.iter().enumerate() {
        assert_eq!(outcome(variant), expected, "variant {index}");
    }
}

#[test]
fn anything_else_gets_its_cause() {
    let level =
        |at: u8| format!("a{at}: &a{at} [{}]\n", vec![format!("*a{}", at - 1); 9].join(","));
    let explosion = "a0: &a0 [x]\n".to_owned() + &(1..20).map(level).collect::<String>();
    let inputs: [(Vec<u8>, &str); 8] = [
        (explosion.into(), "its aliases expand too far"),
        ("[".repeat(100_000).into(), "too deep"),
        (vec![b'#'; 17 << 20], "<stdin>: error: it is over 16 MiB"),
        (b"kind: Canary\n# caf\xe9\n".into(), "<stdin>:2: error: it is neither UTF-8 nor UTF-16"),
        (
            "kind: Canary".encode_utf16().flat_map(u16::to_le_bytes).collect(),
            "neither UTF-8 nor UTF-16",
        ),
        (
            CANARY.replace("name: shop", "name: {{ .Release.Name }}").into(),
            "render the template first",
        ),
        (
            CANARY.replace("  provider", "\tprovider").into(),
            "<stdin>:7: error: it is not valid YAML",
        ),
        (Vec::new(), "it holds no Kubernetes object"),
    ];
    for (input, expected) in inputs {
        let (code, printed) = piped("check -", input);
        assert!(code == 1 && printed.contains(expected), "{expected}: {printed}");
    }
    assert!(piped("check no/such.yaml", "").1.starts_with("no/such.yaml: error: cannot read it"));
}

#[test]
fn text_from_a_file_cannot_steer_the_terminal() {
    let (_, printed) = piped("check -", CANARY.replace("provider:", "\"\\e[2J\":"));
    assert!(printed.contains("no known field") && !printed.contains('\x1b'), "{printed:?}");
}

#[test]
fn what_the_api_server_refuses_in_a_pod_or_in_metadata_is_an_error() {
    let port = "env: [{name: PORT, value: 8080}]\n          ports:";
    finds(
        ROLLOUT,
        ["ports:", port],
        "PORT",
        "error: Rollout/shop: spec.template.spec.containers[0].env[0].value is a number",
    );
    finds(
        ROLLOUT,
        ["name: shop", "name: Shop_1"],
        "Shop_1",
        "error: Rollout/Shop_1: metadata.name is \"Shop_1\"",
    );
    finds(
        ROLLOUT,
        ["name: shop", "name: shop\n  labels: {v: 1}"],
        "v: 1",
        "error: Rollout/shop: metadata.labels.v is a number",
    );
    let valid = ROLLOUT.replacen("ports:", "resources: {limits: {cpu: 1}}\n          ports:", 1);
    assert_eq!(
        piped(
            "check --strict -",
            valid.replacen("name: shop", "name: shop\n  labels: {commit: 1234e567}", 1)
        )
        .0,
        0
    );
}

#[test]
fn a_folder_is_read_to_its_depth_less_kustomizes_patches() {
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("kustomized");
    let patch = "apiVersion: flagger.app/v1beta1\nkind: Canary\nmetadata: {name: shop}\nspec: {suspend: true}\n";
    let list = "kind: Kustomization\npatches: [{path: suspend.yaml}]\n";
    for (file, text) in [
        ("base/shop.YML", &*shop()),
        ("prod/suspend.yaml", patch),
        ("prod/kustomization.yaml", list),
        ("values.yaml", "a: 1"),
    ] {
        std::fs::create_dir_all(folder.join(file).parent().unwrap()).unwrap();
        std::fs::write(folder.join(file), text).unwrap();
    }
    let output = super::penstock(&["check", folder.to_str().unwrap()]);
    assert_eq!(output.stdout, b"Checked 1 object of Penstock's kinds: 0 errors, 0 warnings.\n");
}

#[test]
fn a_duplicate_key_is_a_warning_and_the_last_counts() {
    let twice = "revisionHistoryLimit: many\n  revisionHistoryLimit: 5\n  replicas:";
    let warning = "warning: Rollout/shop: spec.revisionHistoryLimit is a duplicate key";
    finds(ROLLOUT, ["replicas:", twice], "Limit: 5", warning);
}

#[test]
fn a_metric_template_on_its_own_may_name_only_what_a_release_gives() {
    let template = include_str!("../../../examples/metrics/prometheus.yaml");
    let (code, printed) = piped("check -", template.replacen("{{ service }}", "{{ args.job }}", 1));
    assert!(code == 1 && printed.contains("args.job is not one of"), "{printed}");
    let known = template.replacen("{{ service }}", "{{ variables.job }}{{ pods }}", 1);
    assert_eq!(piped("check -", known).0, 0);
}

/// Each `error` that is printed, less its place.
fn errors(documents: &[&str]) -> Vec<String> {
    let (_, printed) = piped("check -", documents.join("\n---\n"));
    printed.lines().filter_map(|line| Some(line.split_once(": error: ")?.1.to_owned())).collect()
}

#[test]
fn a_missing_neighbour_hides_no_mistake_and_makes_none() {
    let header = "- setHeaderRoute: {name: vip, match: [{headerName: a, headerValue: {exact: b}}]}";
    let absent = "- analysis: {templates: [{templateName: absent}]}\n        ";
    let unknown = "- analysis: {templates: [{templateName: absent}], args: [{name: a, valueFrom: {podTemplateHashValue: Old}}]}";
    for (router, takes_headers) in [
        ("traefik", false),
        ("nginx", false),
        ("contour", false),
        ("istio", true),
        ("istio-subsets", true),
        ("gateway-api", true),
    ] {
        let example = std::fs::read_to_string(format!("examples/rollouts/{router}.yaml")).unwrap();
        let example = example
            .replace("trafficRouting:", "trafficRouting:\n        managedRoutes: [{name: vip}]");
        for (old, new, is_mistake) in [
            ("setWeight: 25", "setWeight: 150".to_owned(), true),
            (
                "trafficRouting:",
                "trafficRouting:\n        apisix: {route: {name: a}}".to_owned(),
                true,
            ),
            ("- pause: {}", format!("{absent}{unknown}"), true),
            ("- pause: {}", header.to_owned(), !takes_headers),
        ] {
            let edited = example.replacen(old, &new, 1);
            let documents: Vec<&str> = edited.split("\n---\n").collect();
            let expected = errors(&documents);
            assert_eq!(expected.len(), usize::from(is_mistake), "{router}: {new}: {expected:?}");
            for kept in 1..documents.len() {
                assert_eq!(errors(&documents[..kept]), expected, "{router}: {new}");
            }
        }
    }
}

#[test]
fn a_name_that_two_overlays_give_is_ambiguous_unless_they_agree() {
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("overlays");
    let [rollout, stable, rest @ ..] = &ROLLOUT.split("\n---\n").collect::<Vec<_>>()[..] else {
        panic!()
    };
    let run = |command: &str, first: &str| {
        let base = [&[*rollout], rest].concat().join("\n---\n");
        for (file, text) in [
            ("base/shop.yaml", &*base),
            ("overlays/a/s.yaml", first),
            ("overlays/b/eu/s.yaml", stable),
        ] {
            std::fs::create_dir_all(folder.join(file).parent().unwrap()).unwrap();
            std::fs::write(folder.join(file), text).unwrap();
        }
        let output = super::penstock(&[command, folder.to_str().unwrap()]);
        (
            output.status.success(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    };
    for (command, passes) in [("check", true), ("simulate", false)] {
        let (passed, printed) = run(command, &stable.replace("app: shop", "app: other"));
        let says = ["is ambiguous", "a/s.yaml:1 and", "eu/s.yaml:1 both"]
            .iter()
            .all(|it| printed.contains(it));
        assert!(passed == passes && says, "{printed}");
        let (passed, printed) = run(command, stable);
        assert!(passed && !printed.contains("ambiguous"), "{printed}");
    }
}

#[test]
fn notification_settings_and_subscriptions_are_checked() {
    let config = include_str!("../../../examples/notifications/services.yaml");
    let subscribed = ROLLOUT.replacen(
        "kind: Rollout\nmetadata:\n",
        "kind: Rollout\nmetadata:\n  annotations: {penstock.dev/alerts: 'a:error'}\n",
        1,
    );
    for (source, [old, new], expected) in [
        (config, ["service.webex", "service.github"], "\"github\", a service that is not built"),
        (config, ["{{join", "{{env"], "data.template.live.message cannot be read"),
        (config, ["phase in", "phase is"], "has a when that cannot be read"),
        (&subscribed, ["a:error", "a:fatal"], "is \"fatal\": use info, warn or error"),
    ] {
        let (code, printed) = piped("check -", source.replacen(old, new, 1));
        assert!(code == 1 && printed.contains(expected), "{printed}");
    }
}

#[test]
fn policies_and_groups_are_checked_with_their_lines() {
    let own = |kind: &str, spec: &str| {
        format!(
            "apiVersion: penstock.dev/v1alpha1\nkind: {kind}\nmetadata: {{name: one}}\nspec:\n{spec}\n"
        )
    };
    let front = "  - selector: {matchLabels: {tier: front}}";
    for (kind, spec, code, said) in [
        (
            "ReleasePolicy",
            "  windows:\n  - {start: 9:00, end: 17:00, timeZone: Europe/Berlin}",
            0,
            "0 errors, 0 warnings",
        ),
        (
            "ReleasePolicy",
            "  windows:\n  - days: [Mon]\n    timeZone: CEST",
            1,
            r#":7: error: ReleasePolicy/one: spec.windows[0].timeZone is "CEST""#,
        ),
        (
            "ReleasePolicy",
            "  freeze: {reason: x, until: 2027-01-02}",
            1,
            r#"spec.freeze.until is "2027-01-02": write a date, a time and its offset"#,
        ),
        ("ReleasePolicy", "  approval: {before: promotion}", 1, "did you mean Promotion?"),
        ("ReleasePolicy", "  selector: {tier: front}", 1, "spec.selector.tier is no known field"),
        (
            "ReleaseGroup",
            &format!("  waves:\n{front}\n{front}"),
            1,
            "selects canary/web, which is in waves 1 and 2 of ReleaseGroup one, a cycle",
        ),
        (
            "ReleaseGroup",
            &format!("  waves:\n  - selector: {{matchLabels: {{tier: none}}}}\n{front}"),
            0,
            ":6: note: ReleaseGroup/one: spec.waves[0].selector selects no release",
        ),
    ] {
        let (ended, printed) = piped("check examples/groups/web.yaml -", own(kind, spec));
        assert!(ended == code && printed.contains(said), "{printed}");
    }
}
