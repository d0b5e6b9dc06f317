//! The Helm chart and the plain manifest, under the real helm and kubectl.

use std::collections::BTreeSet;

use penstock_lab::kit::kinds::*;

use super::*;
use crate::shop::{canary, only};

const TEMPLATE: &str = "helm template penstock charts/penstock --namespace penstock";
const EXTRAS: &str = "--set podMonitor.enabled=true,serviceMonitor.enabled=true,prometheusRule.enabled=true,privateCA.secret=ca,networkPolicy.enabled=true,grafanaDashboard.enabled=true";

fn rendered(flags: &str) -> Vec<Value> {
    objects(&run(&format!("{TEMPLATE} {flags}")).unwrap())
}

/// Each as `verb resource`.
fn rights(objects: &[Value], kind: &str) -> BTreeSet<String> {
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let roles = objects.iter().filter(|it| {
        let is_for_people = it["metadata"]["labels"].to_string().contains("aggregate")
            || it["metadata"]["name"].as_str().is_some_and(|name| name.ends_with(":approve"));
        it["kind"] == kind && !is_for_people
    });
    let pairs = |rule: Value| {
        let resources = list(&rule["resources"]);
        list(&rule["verbs"]).into_iter().flat_map(move |verb| {
            resources.clone().into_iter().map(move |it| format!("{verb} {it}").replace('"', ""))
        })
    };
    roles.flat_map(|role| list(&role["rules"])).flat_map(pairs).collect()
}

#[test]
fn it_passes_the_linter_and_the_plain_manifest_is_its_rendering() {
    run(&format!("helm lint --strict charts/penstock {EXTRAS}")).unwrap();
    let rendering = run(&format!("{TEMPLATE} --set crds.install=false")).unwrap();
    assert!(read("deploy/penstock.yaml").ends_with(&rendering), "run deploy/render");
}

#[test]
fn a_mistake_in_the_values_is_named() {
    for (values, said) in [
        ("meshprovider=traefik", "meshprovider"),
        ("prometheusRule.enabled=true", "set podMonitor.enabled or serviceMonitor.enabled"),
        ("dashboard.url=http://penstock.example.com", "url"),
        (
            "dashboard.enabled=true,dashboard.proxy.userHeader=X-User",
            "set dashboard.proxy.secretName",
        ),
        ("drainDelay=soon", "drainDelay"),
        ("apis.canaries=false", "canaries"),
        ("apis.canary=false,apis.rollout=false,apis.daemonset=false", "every API is switched off"),
    ] {
        let complaint = run(&format!("{TEMPLATE} --set {values}")).unwrap_err();
        assert!(complaint.contains(said), "{complaint}");
    }
}

#[test]
fn the_dashboard_may_only_read_and_is_no_pod_of_the_operator() {
    let only = "--show-only templates/dashboard.yaml --set dashboard.enabled=true";
    let objects = rendered(only);
    let all = rights(&objects, "ClusterRole");
    let reads = |it: &String| ["get ", "list ", "watch "].iter().any(|verb| it.starts_with(verb));
    assert!(all.contains("watch rollouts") && all.iter().all(reads), "{all:?}");
    assert!(!all.iter().any(|it| it.ends_with("secrets") || it.ends_with("configmaps")));
    let deployment = objects.iter().find(|it| it["kind"] == "Deployment").unwrap();
    assert_ne!(
        deployment["spec"]["template"]["metadata"]["labels"]["app.kubernetes.io/name"],
        "penstock"
    );

    let proxied =
        rendered(&format!("{only},dashboard.proxy.userHeader=X-User,dashboard.proxy.secretName=s"));
    assert_eq!(&rights(&proxied, "ClusterRole") - &all, ["impersonate users".to_owned()].into());
}

#[test]
fn flaggers_values_keep_their_names() {
    let values = "meshProvider=contour,metricsServer=http://p,namespace=shop,selectorLabels=app,includeLabelPrefix=team,\
                  slack.url=http://s,slack.channel=ops,slack.proxy=http://via,msteams.url=http://t,configTracking.enabled=false";
    let objects = rendered(&format!("--set {values}"));
    let args = &objects.iter().find(|it| it["kind"] == "Deployment").unwrap()["spec"]["template"]["spec"]
        ["containers"][0]["args"];
    let flags = "mesh-provider=contour metrics-server=http://p namespace=shop selector-labels=app include-label-prefix=team \
                 slack-url=http://s slack-channel=ops slack-proxy-url=http://via msteams-url=http://t enable-config-tracking=false leader-elect";
    for flag in flags.split(' ') {
        assert!(args.as_array().unwrap().contains(&json!(format!("--{flag}"))), "{flag} in {args}");
    }
}

#[test]
fn the_monitor_finds_the_service_and_the_pod_gets_its_volumes() {
    let volumes = r#"--set-json extraVolumes=[{"name":"a","emptyDir":{}}],extraVolumeMounts=[{"name":"a","mountPath":"/a"}]"#;
    let objects = rendered(&format!("{EXTRAS} {volumes}"));
    let of = |kind: &str| objects.iter().find(|it| it["kind"] == kind).unwrap();
    let (monitor, service, pod) =
        (of("ServiceMonitor"), of("Service"), &of("Deployment")["spec"]["template"]);
    let selects = |selector: &Value, object: &Value| {
        selector
            .as_object()
            .unwrap()
            .iter()
            .all(|(key, value)| object["metadata"]["labels"][key] == *value)
    };
    assert!(
        selects(&monitor["spec"]["selector"]["matchLabels"], service)
            && selects(&service["spec"]["selector"], pod)
    );
    assert_eq!(monitor["spec"]["endpoints"][0]["port"], service["spec"]["ports"][0]["name"]);

    let (volumes, container) = (&pod["spec"]["volumes"], &pod["spec"]["containers"][0]);
    assert_eq!(volumes[1]["projected"]["sources"], json!([{"secret": {"name": "ca"}}]));
    for index in 0..2 {
        assert_eq!(
            container["volumeMounts"][index]["name"].as_str().unwrap(),
            volumes[index]["name"]
        );
    }
    let folder = container["volumeMounts"][1]["mountPath"].as_str().unwrap();
    assert_eq!(
        container["env"][2],
        json!({"name": "SSL_CERT_DIR", "value": format!("/etc/ssl/certs:{folder}")})
    );
}

#[test]
fn the_admission_policy_is_left_out_where_it_cannot_work() {
    for (flags, count) in [
        ("", 4),
        ("--kube-version 1.29.9", 0),
        ("--set admissionPolicy.enabled=false", 0),
        // Those for approvals stay.
        ("--set readinessConditions=false", 2),
        ("--set apis.rollout=false", 2),
    ] {
        let policies =
            rendered(flags).into_iter().filter(|it| it["kind"] == "ValidatingAdmissionPolicy");
        assert_eq!(policies.count(), count, "{flags}");
    }
}

#[test]
fn rights_and_crds_follow_the_switches() {
    for (api, group, forbidden) in [
        ("canary", "flagger.app", ["get nodes", "get pods", "get rollouts"]),
        ("rollout", "argoproj.io", ["get nodes", "create pods", "patch secrets"]),
        ("daemonset", "datadoghq.com", ["patch secrets", "get services", "get canaries"]),
    ] {
        let objects = rendered(&format!("--set-json apis={}", only(api)));
        let groups: BTreeSet<_> =
            objects.iter().filter_map(|it| it["spec"]["group"].as_str()).collect();
        assert_eq!(groups, [group, "penstock.dev"].into());
        let granted = rights(&objects, "ClusterRole");
        assert!(
            granted.contains("create events") && forbidden.iter().all(|it| !granted.contains(*it)),
            "{granted:?}"
        );
    }
    let granted =
        |flags: &str, right: &str| rights(&rendered(flags), "ClusterRole").contains(right);
    for right in ["watch configmaps", "get secrets", "watch alertproviders"] {
        assert!(granted(&format!("--set-json apis={}", only("daemonset")), right), "{right}");
    }
    let bindings = "list targetgroupbindings";
    assert!(granted("--set aws.verifyTargetGroups=true", bindings) && !granted("", bindings));
    let read_only = |resource| ["get", "list", "watch"].map(|verb| format!("{verb} {resource}"));
    let expected =
        ["customresourcedefinitions", "nodes", "clusteranalysistemplates", "releasepolicies"]
            .into_iter()
            .flat_map(read_only)
            .chain(
                ["list leases", "watch leases", "list deployments", "watch deployments"]
                    .map(str::to_owned),
            )
            .chain(["list namespaces", "watch namespaces"].map(str::to_owned));
    let namespaced = rendered("--set namespace=shop");
    assert_eq!(rights(&namespaced, "ClusterRole"), expected.collect());

    for role in ["view", "edit"] {
        let label = format!("rbac.authorization.k8s.io/aggregate-to-{role}");
        assert!(namespaced.iter().any(|it| it["metadata"]["labels"][&label] == "true"), "{role}");
    }

    let role = namespaced.iter().find(|it| it["kind"] == "ClusterRole").unwrap();
    let leases = role["rules"].as_array().unwrap().iter().find(|it| it["resources"][0] == "leases");
    assert_eq!(
        leases.unwrap()["resourceNames"],
        json!([
            "flagger-leader-election",
            "argo-rollouts-controller-lock",
            "extendeddaemonset-lock"
        ]),
        "it sees only upstream's Leases"
    );
    let mut rules = role["rules"].as_array().unwrap().iter();
    let deployments = rules.find(|it| it["resources"][0] == "deployments").unwrap();
    assert_eq!(
        deployments["resourceNames"],
        json!(["flagger", "argo-rollouts", "extendeddaemonset"])
    );
}

#[test]
fn its_crds_are_the_binarys_in_both_forms() {
    for form in ["string", "integer"] {
        let printed = run(&format!(
            "{} crds --rollout-observed-generation={form}",
            env::var("PENSTOCK_LAB_OPERATOR").unwrap()
        ));
        let mut installed = rendered(&format!("--set rolloutObservedGeneration={form}"));
        installed.retain(|it| it["kind"] == CRD.1);
        assert!(installed == objects(&printed.unwrap()), "{form}");
    }
}

/// Flagger's own, or else ours without what Flagger lacks.
pub fn flaggers_crds() -> Vec<Value> {
    if let Some(upstream) = env::var_os("PENSTOCK_UPSTREAM") {
        return objects(
            &fs::read_to_string(Path::new(&upstream).join("crds/flagger.yaml")).unwrap(),
        );
    }
    let mut crd = objects(&read("crds/penstock.yaml")).remove(0);
    let additions = json!({"default": null, "properties": {"state": null, "waitingFor": null}});
    merge(
        &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"],
        &additions,
    );
    vec![crd]
}

#[tokio::test]
async fn it_replaces_upstreams_crds_is_upgraded_and_leaves_the_users_objects_behind() {
    if !has_own_cluster(&["--no-crds"]) {
        return;
    }
    let (ns, home) = (Namespace::new("users").await, Namespace::new("home").await);
    for crd in flaggers_crds() {
        ns.apply(&crd).await;
    }
    ns.apply(&abrupt_pods()).await;
    ns.wait_for("the CRD", async || ns.try_apply(&canary("shop", &[])).await.is_ok()).await;
    let mut operator = ns.idle_operator(json!({})).await;
    operator.launch();
    let refusal = "canaries.flagger.app is not Penstock's";
    ns.wait_for("a refusal", async || operator.log().contains(refusal)).await;
    let readiness = reqwest::get(operator.url("/readyz")).await.unwrap();
    assert_eq!(readiness.status(), 503);
    assert!(operator.log().contains("penstock crds | kubectl apply"));
    assert_eq!(
        (ns.get(CANARY, "shop").await.get("status"), ns.find(DEPLOYMENT, "shop-primary").await),
        (None, None)
    );

    let restricted =
        json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    home.patch(NAMESPACE, home.name(), restricted).await;
    let helm =
        |line: &str| run(&format!("helm {line} --namespace {} --wait --timeout 2m", home.name()));
    assert!(helm("install penstock charts/penstock").unwrap_err().contains("ownership"));
    helm("install penstock charts/penstock --take-ownership --force-conflicts --set apis.daemonset=false").unwrap();
    assert_eq!(home.wait_for_rollout("penstock").await["status"]["readyReplicas"], 2);
    let served = stands(&ns, CANARY, "shop", "Ready").await;
    assert_eq!(ns.find(CRD, "extendeddaemonsets.datadoghq.com").await, None);

    let changes = "rolloutObservedGeneration=integer,networkPolicy.enabled=true,grafanaDashboard.enabled=true,image.tag=next";
    helm(&format!("upgrade penstock charts/penstock --set {changes}")).unwrap();
    ns.get(CRD, "extendeddaemonsets.datadoghq.com").await;
    let schema = &ns.get(CRD, "rollouts.argoproj.io").await["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    assert_eq!(schema["properties"]["status"]["default"], json!({"observedGeneration": -1}));

    let (crds, primary) = (ns.list(CRD, "").await.len(), ns.get(DEPLOYMENT, "shop-primary").await);
    helm("uninstall penstock").unwrap();
    assert_eq!(home.find(DEPLOYMENT, "penstock").await, None);
    assert_eq!(
        ns.list(CRD, "")
            .await
            .iter()
            .filter(|it| it["metadata"]["deletionTimestamp"].is_null())
            .count(),
        crds
    );
    assert_eq!(ns.get(CANARY, "shop").await["metadata"]["uid"], served["metadata"]["uid"]);
    assert_eq!(ns.get(DEPLOYMENT, "shop-primary").await, primary);

    // Client-side, which has the tightest limit on a CRD's size.
    run("kubectl apply -f crds/penstock.yaml -f deploy/penstock.yaml").unwrap();
    run("kubectl -n penstock rollout status deployment/penstock --timeout 2m").unwrap();
}

#[tokio::test]
async fn a_crd_that_would_drop_part_of_the_status_is_named_and_waited_for() {
    if !has_own_cluster(&[]) {
        return;
    }
    let ns = Namespace::new("outdated").await;
    let field = "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/history";
    let patch = json!([{"op": "remove", "path": field}]);
    run(&format!("kubectl patch crd canaries.flagger.app --type json -p {patch}")).unwrap();
    let mut operator = ns.idle_operator(json!({"apis": only("canary")})).await;
    operator.launch();
    let refusal = "canaries.flagger.app is an earlier Penstock's";
    ns.wait_for("a refusal", async || operator.log().contains(refusal)).await;
    run("kubectl apply --server-side --force-conflicts -f crds/penstock.yaml").unwrap();
    ns.wait_for("it to serve", async || operator.readiness().await == "ok\n").await;
}
