//! A real Envoy under Contour or istiod, built elsewhere. Their ports are fixed, so a test that
//! starts one needs a cluster of its own.

use anyhow::Context;
use serde_json::{Value, json};

use super::{Load, Namespace, Upstream, must};
use crate::{addresses::ENVOY, sandbox::RunFolder};

const CONTOUR: &str = "PENSTOCK_LAB_CONTOUR";
/// Envoy fails requests for tens of milliseconds, which a lighter load would often miss.
const RATE: u32 = 600;

/// Both are killed when it is dropped.
pub struct Edge {
    _control_plane: Upstream,
    _envoy: Upstream,
}

impl Edge {
    pub async fn contour(ns: &Namespace) -> Self {
        write("contour.yaml", &json!({"accesslog-level": "error"}));
        Upstream::run(CONTOUR, "bootstrap envoy.json --admin-address admin.sock").await;
        let (host, port) = (ENVOY.ip(), ENVOY.port());
        let arguments = format!(
            "serve --kubeconfig {{kubeconfig}} --config-path contour.yaml --insecure --disable-leader-election \
             --envoy-service-http-address {host} --envoy-service-http-port {port} \
             --envoy-service-https-address {host} --stats-address {host} \
             --http-address {host} --http-port 8003 --health-address {host} --health-port 8003"
        );
        Self {
            _control_plane: Upstream::start(CONTOUR, ns.name(), &arguments, &[]),
            _envoy: envoy(ns, "--service-cluster projectcontour --service-node envoy-0"),
        }
    }

    /// Serves the Gateway `edge` of the namespace. It is told only of the Services in its routes,
    /// which is the setting under which Istio is as strict as Contour.
    pub async fn istio(ns: &Namespace) -> Self {
        let system =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "istio-system"}});
        ns.apply(&system).await;
        let port = json!({"name": "http", "number": ENVOY.port(), "protocol": "HTTP"});
        ns.apply(&json!({
            "apiVersion": "networking.istio.io/v1",
            "kind": "Gateway",
            "metadata": {"name": "edge"},
            "spec": {
                "selector": {"istio": "ingressgateway"},
                "servers": [{"hosts": ["*"], "bind": ENVOY.ip(), "port": port}],
            },
        }))
        .await;
        // These three settings leave out what only Istio's own build of Envoy has.
        write("mesh.json", &json!({"enableAutoMtls": false}));
        let environment = [
            ("PILOT_ENABLE_ALPN_FILTER", "false"),
            ("PILOT_ENABLE_METADATA_EXCHANGE", "false"),
            ("PILOT_FILTER_GATEWAY_CLUSTER_CONFIG", "true"),
            ("POD_NAMESPACE", "istio-system"),
            ("ISTIOD_CUSTOM_HOST", "127.0.0.1"),
        ];
        let arguments = "discovery --kubeconfig {kubeconfig} --meshConfig mesh.json \
            --grpcAddr 127.0.0.1:15010 --secureGRPCAddr= --httpAddr 127.0.0.1:15080 \
            --httpsAddr 127.0.0.1:15017 --monitoringAddr 127.0.0.1:15014 --ctrlz_port 0";
        write(
            "envoy.json",
            &must(
                serde_saphyr::from_str(include_str!("../../config/istio-envoy.yaml"))
                    .context("bad bootstrap"),
            ),
        );
        Self {
            _control_plane: Upstream::start(
                "PENSTOCK_LAB_ISTIOD",
                ns.name(),
                arguments,
                &environment,
            ),
            _envoy: envoy(ns, ""),
        }
    }

    /// Waits until a pod answers for `host`, then keeps up 600 requests a second.
    pub async fn load(&self, host: &str, headers: &[(&str, &str)]) -> Load {
        must(Load::through(ENVOY, RATE, host, headers).await)
    }
}

fn write(name: &str, content: &Value) {
    must(must(RunFolder::current()).write(name, &content.to_string()));
}

/// Hot restart uses shared memory, which the lab's namespaces do not keep apart.
fn envoy(ns: &Namespace, more: &str) -> Upstream {
    let arguments = format!("-c envoy.json --concurrency 1 --disable-hot-restart {more}");
    Upstream::start("PENSTOCK_LAB_ENVOY", ns.name(), &arguments, &[])
}
