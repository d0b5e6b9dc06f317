//! What the operator's environment gives to every run.

use crate::api::argo::DatadogSecret;
use crate::base::{Budget, Refusal};
use crate::http::Endpoint;
use crate::object::{Cluster, Obstacle, Secret};
use crate::providers::datadog;

#[derive(Default)]
pub struct AnalysisRuns {
    /// The operator's own, which holds the Datadog Secrets that runs share.
    pub namespace: String,
    /// For metrics that give no address.
    pub prometheus: Option<Endpoint>,
    /// For metrics that name no Secret.
    pub datadog: Option<Endpoint>,
    /// Whether only runs in its own namespace may use that.
    pub keeps_keys_to_itself: bool,
}

impl AnalysisRuns {
    /// From upstream's variables. The error names the one that cannot be used.
    pub fn configured(
        namespace: String,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, String> {
        const PROMETHEUS: &str = "ARGO_ROLLOUTS_PROMETHEUS_ADDRESS";
        let variable = |name| variable(name).filter(|value| !value.is_empty());
        let prometheus =
            variable(PROMETHEUS).map(|address| Endpoint::parse_trusted(&address)).transpose();
        let datadog = variable("DD_API_KEY").zip(variable("DD_APP_KEY")).map(|(api, app)| {
            datadog::server(variable("DD_ADDRESS").as_deref(), api.trim(), app.trim())
                .map(Endpoint::trusted)
        });
        Ok(Self {
            namespace,
            keeps_keys_to_itself: false,
            prometheus: prometheus.map_err(|why| format!("{PROMETHEUS} is not a URL: {why}"))?,
            datadog: datadog.transpose().map_err(|why| {
                format!("DD_ADDRESS, DD_API_KEY or DD_APP_KEY is unusable: {why}")
            })?,
        })
    }

    pub(super) fn datadog_server(
        &self,
        secret: &DatadogSecret,
        run_namespace: &str,
        cluster: &dyn Cluster,
        budget: &Budget,
    ) -> Result<Endpoint, Obstacle> {
        let name = match (secret.name.as_str(), &self.datadog) {
            ("", Some(_)) if self.keeps_keys_to_itself && run_namespace != self.namespace => {
                let problem = "is missing, and under --no-cross-namespace-refs the operator's DD_API_KEY is not shared";
                let cure = "name a Secret of this namespace, with namespaced: true";
                return Err(Refusal::forbidden("secretRef", problem, cure).into());
            }
            ("", Some(server)) => return Ok(server.clone()),
            ("", None) => "datadog",
            (name, _) => name,
        };
        let namespace = if secret.namespaced { run_namespace } else { &self.namespace };
        let secret = Secret::read(cluster, namespace, name, "secretRef", budget)?;
        let (api, app) = (secret.required("api-key")?, secret.required("app-key")?);
        let server = datadog::server(secret.optional("address")?.as_deref(), &api, &app);
        let unusable = |why| -> Refusal {
            secret.unusable("address, api-key or app-key", format!("is unusable ({why})"))
        };
        Ok(server.map_err(unusable)?)
    }
}
