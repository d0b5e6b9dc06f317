//! The lab itself. The other tests prove nothing unless these hold.

use std::time::{Duration, Instant};

use penstock_lab::kit::{
    Kind, Namespace, has_condition,
    kinds::*,
    manifests::{PORT, deployment, ingress_route, service, traefik_service, with_pre_stop},
    prometheus,
};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

const JOB: Kind = Kind("batch/v1", "Job");

/// The Deployment's only pod, once it meets `condition`.
async fn pod_of(ns: &Namespace, app: &str, condition: impl Fn(&Value) -> bool) -> Value {
    let mut found = None;
    ns.wait_for(&format!("the pod of {app}"), async || {
        found = ns.list(POD, &format!("app={app}")).await.pop().filter(&condition);
        found.is_some()
    })
    .await;
    found.unwrap()
}

fn is_ready(pod: &Value) -> bool {
    has_condition(pod, "Ready")
}

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

fn container(pod: &Value) -> &Value {
    &pod["status"]["containerStatuses"][0]
}

async fn connect(pod: &Value) -> std::io::Result<TcpStream> {
    TcpStream::connect((pod["status"]["podIP"].as_str().unwrap(), PORT)).await
}

/// One request on a connection that stays open. Returns the whole answer.
async fn ask(connection: &mut TcpStream) -> String {
    connection.write_all(b"GET / HTTP/1.1\r\nhost: pod\r\n\r\n").await.unwrap();
    let mut answer = String::new();
    while !answer.ends_with("}\n") {
        answer.push(connection.read_u8().await.unwrap().into());
    }
    answer
}

/// Routes the namespace's host to the workloads, by weight.
async fn expose(ns: &Namespace, workloads: &[(Value, u32)]) {
    for (workload, _) in workloads {
        ns.apply(workload).await;
        ns.apply(&service(name(workload))).await;
        ns.wait_for_rollout(name(workload)).await;
    }
    let weights: Vec<_> = workloads.iter().map(|(it, weight)| (name(it), *weight)).collect();
    ns.apply(&traefik_service("split", &weights)).await;
    ns.apply(&ingress_route("split", &ns.host())).await;
}

#[tokio::test]
async fn running_pods_answer_as_their_image_says() {
    let ns = Namespace::new("answers").await;
    for (app, status, latency) in [("v1", 200, 0), ("fail", 500, 0), ("slow300", 200, 300)] {
        ns.apply(&deployment(app, &format!("app:{app}"), 1)).await;
        let pod = pod_of(&ns, app, is_ready).await;

        let asked = Instant::now();
        let answer = ask(&mut connect(&pod).await.unwrap()).await;

        assert!(asked.elapsed() >= Duration::from_millis(latency));
        assert!(answer.starts_with(&format!("HTTP/1.1 {status}")), "{answer}");
        let body = json!({ "pod": name(&pod), "image": format!("app:{app}") });
        assert!(answer.contains(&body.to_string()), "{answer}");
    }
}

#[tokio::test]
async fn broken_images_never_become_ready() {
    let ns = Namespace::new("broken").await;
    ns.apply(&deployment("crash", "app:v2-crash", 1)).await;
    ns.apply(&deployment("missing", "app:v2-missing", 1)).await;
    let reason = |pod: &Value| container(pod)["state"]["waiting"]["reason"].clone();

    let crashing =
        pod_of(&ns, "crash", |pod| container(pod)["restartCount"].as_u64() >= Some(2)).await;
    let unpulled = pod_of(&ns, "missing", |pod| reason(pod) == "ImagePullBackOff").await;

    assert_eq!(reason(&crashing), "CrashLoopBackOff");
    assert_eq!(container(&crashing)["lastState"]["terminated"]["exitCode"], 1);
    assert_eq!(unpulled["status"]["phase"], "Pending");
    for pod in [crashing, unpulled] {
        assert!(!is_ready(&pod));
        assert!(connect(&pod).await.is_err());
    }
}

#[tokio::test]
async fn a_slow_starter_runs_before_it_is_ready() {
    let ns = Namespace::new("slowstart").await;
    let spec = &deployment("app", "app:slowstart2", 1)["spec"]["template"]["spec"];
    let history = ns.record(POD, "app").await;
    let created = Instant::now();
    ns.apply(
        &json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": "app" }, "spec": spec }),
    )
    .await;

    let readiness = || history.values("/status/containerStatuses/0/ready");
    ns.wait_for("readiness", async || readiness().contains(&json!(true))).await;

    assert!(created.elapsed() >= Duration::from_secs(2));
    assert_eq!(readiness(), [false, true]);
    assert_eq!(history.values("/status/phase"), ["Pending", "Running"]);
    ns.delete(POD, "app").await;
    ns.wait_for("the deletion to be recorded", async || {
        history.versions().ends_with(&[Value::Null])
    })
    .await;
}

#[tokio::test]
async fn a_pod_is_ready_only_after_its_probe_delay_and_its_gate() {
    let ns = Namespace::new("gates").await;
    let mut workload = deployment("app", "app:v1", 1);
    let spec = &mut workload["spec"]["template"]["spec"];
    spec["readinessGates"] = json!([{ "conditionType": "example.com/open" }]);
    spec["containers"][0]["readinessProbe"] =
        json!({ "initialDelaySeconds": 2, "tcpSocket": { "port": PORT } });
    let created = Instant::now();
    ns.apply(&workload).await;

    let pod = pod_of(&ns, "app", |pod| has_condition(pod, "ContainersReady")).await;
    assert!(created.elapsed() >= Duration::from_secs(2));
    assert!(!is_ready(&pod));

    let open = json!({ "conditions": [{ "type": "example.com/open", "status": "True" }] });
    ns.patch_status(POD, name(&pod), json!({ "status": open })).await;
    pod_of(&ns, "app", is_ready).await;
}

#[tokio::test]
async fn a_job_ends_as_its_command_says() {
    let ns = Namespace::new("jobs").await;
    for (job, code, outcome) in [("good", 0, "Complete"), ("bad", 3, "Failed")] {
        let command = json!(["sh", "-c", format!("sleep 2 && exit {code}")]);
        let pod = json!({
            "restartPolicy": "Never",
            "containers": [{ "name": "job", "image": "app:v1", "command": command }],
        });
        let created = Instant::now();
        ns.apply(&json!({
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": { "name": job },
            "spec": { "backoffLimit": 0, "template": { "spec": pod } },
        }))
        .await;

        ns.wait_for_object(JOB, job, outcome, |it| has_condition(it, outcome)).await;
        assert!(created.elapsed() >= Duration::from_secs(2));
    }
}

#[tokio::test]
async fn daemon_sets_and_stateful_sets_roll() {
    let ns = Namespace::new("sets").await;
    for (kind, app, updated, ready) in [
        (DAEMON_SET, "daemon", "updatedNumberScheduled", "numberReady"),
        (STATEFUL_SET, "stateful", "updatedReplicas", "readyReplicas"),
    ] {
        let mut workload = deployment(app, "app:v1", 3);
        workload["kind"] = kind.1.into();
        if app == "daemon" {
            workload["spec"].as_object_mut().unwrap().remove("replicas");
        }
        let rolled = |it: &Value| {
            let status = &it["status"];
            status["observedGeneration"] == it["metadata"]["generation"]
                && status[updated] == 3
                && status[ready] == 3
        };
        ns.apply(&workload).await;
        ns.wait_for_object(kind, app, "three pods", rolled).await;

        ns.set_image(kind, app, "app:v2").await;
        ns.wait_for_object(kind, app, "three new pods", rolled).await;

        for pod in ns.list(POD, &format!("app={app}")).await {
            assert!(ask(&mut connect(&pod).await.unwrap()).await.contains("app:v2"));
        }
    }
}

async fn pre_stop_is_honoured(hook: Value) {
    let ns = Namespace::new("prestop").await;
    let mut workload = deployment("app", "app:v1", 1);
    workload["spec"]["template"]["spec"]["containers"][0]["lifecycle"] = json!({ "preStop": hook });
    ns.apply(&workload).await;
    let pod = pod_of(&ns, "app", is_ready).await;
    let mut connection = connect(&pod).await.unwrap();

    let deleted = Instant::now();
    ns.delete(POD, name(&pod)).await;
    ns.wait_for_object(POD, name(&pod), "not ready", |pod| !is_ready(pod)).await;
    assert!(ask(&mut connection).await.starts_with("HTTP/1.1 200"));

    // Well inside the grace period of 30 seconds, which must not be what ends the pod.
    let closed = tokio::time::timeout(Duration::from_secs(20), connection.read_u8()).await;
    assert!(closed.expect("the connection stayed open").is_err());
    assert!(deleted.elapsed() >= Duration::from_secs(5));
    ns.wait_for("the pod to go", async || ns.find(POD, name(&pod)).await.is_none()).await;
    assert!(connect(&pod).await.is_err());
}

#[tokio::test]
async fn a_pod_serves_through_a_pre_stop_sleep() {
    pre_stop_is_honoured(json!({ "sleep": { "seconds": 5 } })).await;
}

#[tokio::test]
async fn a_pod_serves_through_a_pre_stop_command() {
    pre_stop_is_honoured(json!({ "exec": { "command": ["sh", "-c", "sleep 5"] } })).await;
}

#[tokio::test]
async fn traefik_splits_by_weight_and_prometheus_sees_it() {
    let ns = Namespace::new("split").await;
    expose(&ns, &[(deployment("good", "app:v1", 1), 75), (deployment("bad", "app:fail", 1), 25)])
        .await;
    let load = ns.load().await;

    let tally = load.next(200).await;

    tally.assert_no_drops();
    assert!((45..=55).contains(&tally.served_by("app:fail")), "{tally:?}");
    assert_eq!(tally.pod_errors(), tally.served_by("app:fail"));
    let namespace = ns.name();
    for series in [
        format!(
            r#"traefik_service_request_duration_seconds_bucket{{service="{namespace}-bad-80@kubernetescrd",code="500",le="+Inf"}}"#
        ),
        format!(
            r#"http_request_duration_seconds_bucket{{kubernetes_namespace="{namespace}",kubernetes_pod_name=~"bad-.+",status="500",le="+Inf"}}"#
        ),
    ] {
        let rate = format!("rate({series}[3s])");
        ns.wait_for(&rate, async || prometheus::query(&rate).await.unwrap() > Some(5.0)).await;
    }
}

#[tokio::test]
async fn traefik_serves_http_routes_of_any_namespace() {
    let ns = Namespace::new("gateway").await;
    for app in ["v1", "v2"] {
        ns.apply(&deployment(app, &format!("app:{app}"), 1)).await;
        ns.apply(&service(app)).await;
        ns.wait_for_rollout(app).await;
    }
    let host = ns.host();
    ns.apply_yaml(&format!(
        "
apiVersion: gateway.networking.k8s.io/v1beta1
kind: HTTPRoute
metadata:
  name: split
spec:
  parentRefs: [{{ name: traefik, namespace: default }}]
  hostnames: [{host}]
  rules:
    - backendRefs:
        - {{ name: v1, port: 80, weight: 70 }}
        - {{ name: v2, port: 80, weight: 30 }}
"
    ))
    .await;
    let load = ns.load().await;
    // One backend can be live before Traefik has seen the other's endpoints.
    ns.wait_for("both backends", async || load.tally().served.len() == 2).await;

    let tally = load.next(100).await;

    tally.assert_no_drops();
    assert!((25..=35).contains(&tally.served_by("app:v2")), "{tally:?}");
}

#[tokio::test]
async fn drops_are_counted_when_the_last_pod_goes() {
    let ns = Namespace::new("drops").await;
    expose(&ns, &[(deployment("app", "app:v1", 1), 1)]).await;
    let load = ns.load().await;
    load.next(20).await.assert_no_drops();

    ns.patch(DEPLOYMENT, "app", json!({ "spec": { "replicas": 0 } })).await;

    let has_404 = async || load.tally().drops.iter().any(|it| it.reason.contains("404"));
    ns.wait_for("Traefik to withdraw the route", has_404).await;
    let tally = load.next(20).await;
    assert_eq!((tally.drops.len(), tally.pod_errors()), (20, 0));
}

#[tokio::test]
async fn a_rolling_update_with_a_pre_stop_sleep_drops_nothing() {
    let ns = Namespace::new("rolling").await;
    expose(&ns, &[(with_pre_stop(deployment("app", "app:v1", 2), 4), 1)]).await;
    let load = ns.load().await;

    ns.set_image(DEPLOYMENT, "app", "app:v2").await;
    ns.wait_for_rollout("app").await;
    ns.wait_for("the old pods to go", async || ns.list(POD, "").await.len() == 2).await;

    assert_eq!(load.next(25).await.served_by("app:v2"), 25);
    load.stop().await.assert_no_drops();
}

#[tokio::test]
async fn the_audit_log_has_one_line_per_request() {
    let ns = Namespace::new("audit").await;
    let audit = ns.audit_log();

    ns.apply(&json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": "seen" } }))
        .await;
    drop(ns.find(CONFIG_MAP, "absent").await);
    let _recorder = ns.record(CONFIG_MAP, "seen").await;

    let seen = || {
        let requests = audit.by("admin").into_iter();
        let ours = requests.filter(|it| it.namespace == ns.name() && it.resource == "configmaps");
        let mut lines: Vec<_> =
            ours.map(|it| format!("{} {} {}", it.verb, it.name, it.code)).collect();
        lines.sort();
        lines
    };
    ns.wait_for("four requests", async || seen().len() >= 4).await;
    assert_eq!(seen(), ["get absent 404", "list seen 200", "patch seen 201", "watch seen 200"]);
    assert!(audit.by("nobody").is_empty());
}

#[tokio::test]
async fn the_routers_kinds_are_served() {
    let ns = Namespace::new("kinds").await;
    for kind in [
        HTTP_ROUTE,
        Kind("networking.istio.io/v1", "VirtualService"),
        Kind("networking.istio.io/v1beta1", "DestinationRule"),
        Kind("keda.sh/v1alpha1", "ScaledObject"),
    ] {
        assert!(ns.list(kind, "").await.is_empty());
    }
}

#[tokio::test]
async fn a_description_has_status_and_events() {
    let ns = Namespace::new("describe").await;
    expose(&ns, &[(deployment("app", "app:v1", 1), 1)]).await;
    let scaled = async || {
        ns.events(DEPLOYMENT, "app").await.iter().any(|it| it.reason == "ScalingReplicaSet")
    };
    ns.wait_for("the Deployment's event", scaled).await;

    let description = ns.describe().await;

    for part in
        ["TraefikService/split: spec=", r#""readyReplicas":1"#, "Deployment/app ScalingReplicaSet"]
    {
        assert!(description.contains(part), "no {part} in {description}");
    }
}

#[tokio::test]
#[should_panic(expected = "waiting for the impossible")]
async fn a_wait_that_runs_out_fails_the_test() {
    let ns = Namespace::new("timeout").await;
    ns.wait_within(Duration::from_millis(300), "the impossible", async || false).await;
}

#[tokio::test]
async fn an_operator_has_its_own_account_and_can_be_restarted() {
    let ns = Namespace::new("operator").await;
    let audit = ns.audit_log();
    let mut operator = ns.operator(json!({})).await;
    assert!(operator.user().contains(ns.name()));
    let allowed = async || {
        audit.by(operator.user()).iter().any(|it| it.code == 200 && !it.resource.is_empty())
    };
    ns.wait_for("a request from the operator", allowed).await;

    operator.kill();
    let address = operator.url("").replace("http://", "");
    assert!(TcpStream::connect(&address).await.is_err());

    operator.restart().await;
    assert!(TcpStream::connect(&address).await.is_ok());

    drop(operator);
    assert!(TcpStream::connect(&address).await.is_err());
}
