//! Finding the cluster.

use std::env;
use std::net::IpAddr;
use std::path::PathBuf;

use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};

/// With none of these, `KUBECONFIG` or the pod's ServiceAccount is used.
#[derive(Clone)]
pub struct Connection {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub server: Option<hyper::Uri>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot find a cluster: set KUBECONFIG, or run in a pod with a ServiceAccount ({0})")]
    Find(Box<kube::config::InferConfigError>),
    #[error("cannot use the kubeconfig: check --kubeconfig and --context ({0})")]
    Read(#[from] Box<kube::config::KubeconfigError>),
    #[error("cannot make a client for the cluster: {0}")]
    MakeClient(Box<kube::Error>),
}

impl Connection {
    pub async fn client(self) -> Result<Client, Error> {
        self.client_with(|_| ()).await
    }

    pub async fn client_with(self, adjust: fn(&mut Config)) -> Result<Client, Error> {
        let options = KubeConfigOptions { context: self.context, ..KubeConfigOptions::default() };
        let mut config = match self.kubeconfig {
            Some(path) => {
                let file = Kubeconfig::read_from(path).map_err(Box::new)?;
                Config::from_custom_kubeconfig(file, &options).await.map_err(Box::new)?
            }
            None if options.context.is_some() => {
                Config::from_kubeconfig(&options).await.map_err(Box::new)?
            }
            None => Config::infer().await.map_err(|error| Error::Find(error.into()))?,
        };
        config.cluster_url = self.server.unwrap_or(config.cluster_url);
        // As in kubectl, the environment's proxy is not for this machine. kube cannot tell it from a
        // kubeconfig's, but for its value.
        let is_of_environment = |proxy: &mut hyper::Uri| {
            ["HTTPS_PROXY", "https_proxy"].iter().any(|name| {
                env::var(name).is_ok_and(|it| it.parse().ok().as_ref() == Some(&*proxy))
            })
        };
        let host = config.cluster_url.host().unwrap_or_default().trim_matches(['[', ']']);
        if host == "localhost" || host.parse::<IpAddr>().is_ok_and(|it| it.is_loopback()) {
            config.proxy_url.take_if(is_of_environment);
        }
        // kube would repeat a write for minutes. The next pass, on fresh facts, is the retry.
        config.default_retry = false;
        adjust(&mut config);
        Client::try_from(config).map_err(|error| Error::MakeClient(error.into()))
    }
}
