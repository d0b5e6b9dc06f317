//! `penstock dashboard`.

use std::error::Error;

use clap::Args;
use hyper::header::HeaderName;
use url::Url;

use super::logging::LogFlags;
use super::releases::ClusterFlags;
use super::screen::print;
use super::{api, given};
use crate::api::Api;
use crate::kinds::Release;
use crate::web::{self, Audience, Options, Proxy};

/// In the environment, since anyone who can read a pod can read its arguments.
const PROXY_SECRET: &str = "PENSTOCK_PROXY_SECRET";
const SHORTEST_SECRET: usize = 16;

#[derive(Args)]
#[command(mut_arg("namespace", |flag| flag.help("Show only this namespace [default: all, or the context's if you may not list them all]")))]
pub struct Flags {
    /// The port to listen on [default: a free one]
    #[arg(long, value_name = "PORT")]
    port: Option<u16>,
    #[command(flatten)]
    cluster: ClusterFlags,
    /// The APIs to show
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = api, default_value = "canary,rollout,daemonset")]
    apis: Vec<Api>,
    /// Shown on every page
    #[arg(long, value_name = "NAME")]
    cluster_name: Option<String>,
    /// Where the operator's Lease is, which tells whether it runs [default: any namespace]
    #[arg(long, value_name = "NAME")]
    operator_namespace: Option<String>,
    /// Listen on every address, and have each user sign in
    #[arg(long, requires = "port", help_heading = "For a team")]
    sign_in: bool,
    /// Where users reach it, as in https://penstock.example.com [default: only through localhost]
    #[arg(long, value_name = "URL", requires = "sign_in", value_parser = public_url, help_heading = "For a team")]
    url: Option<Url>,
    /// Act as the user that a proxy names in this header, if its X-Proxy-Secret is PENSTOCK_PROXY_SECRET
    #[arg(long, value_name = "HEADER", requires = "sign_in", help_heading = "For a team")]
    proxy_user_header: Option<HeaderName>,
    /// The header in which that proxy names the user's groups
    #[arg(
        long,
        value_name = "HEADER",
        default_value = "X-Forwarded-Groups",
        help_heading = "For a team"
    )]
    proxy_groups_header: HeaderName,
    /// The groups that count. The others are left out
    #[arg(
        long,
        value_name = "NAMES",
        value_delimiter = ',',
        requires = "proxy_user_header",
        help_heading = "For a team"
    )]
    proxy_groups: Vec<String>,
    #[command(flatten)]
    log: LogFlags,
}

pub fn serve(flags: Flags) -> Result<(), Box<dyn Error>> {
    let audience = match flags.sign_in {
        true => Audience::Team { proxy: proxy(&flags)?, url: flags.url },
        false => Audience::Owner,
    };
    // For one user, the pages say all that the log would.
    if flags.sign_in {
        flags.log.start();
    }
    let options = Options {
        connection: flags.cluster.connection(),
        namespace: given(flags.cluster.namespace),
        releases: Release::all()
            .filter(|it| it.api.is_none_or(|api| flags.apis.contains(&api)))
            .collect(),
        operator_namespace: given(flags.operator_namespace),
        cluster_name: given(flags.cluster_name),
        port: flags.port.unwrap_or_default(),
        audience,
    };
    let announce = |url: &str| match flags.sign_in {
        true => tracing::info!(url, "serving the dashboard"),
        false => {
            _ = print(&format!(
                "The dashboard is at {url}\nWhoever has that address acts as you. Ctrl-C stops it.\n"
            ))
        }
    };
    Ok(web::run(options, announce)?)
}

fn proxy(flags: &Flags) -> Result<Option<Proxy>, String> {
    let Some(user_header) = flags.proxy_user_header.clone() else { return Ok(None) };
    let secret = given(std::env::var(PROXY_SECRET).ok()).filter(|it| it.len() >= SHORTEST_SECRET);
    let secret = secret.ok_or_else(|| {
        format!("without a secret, anyone could name any user: set {PROXY_SECRET} to {SHORTEST_SECRET} or more random characters, and have the proxy send them as X-Proxy-Secret")
    })?;
    let (groups_header, groups) = (flags.proxy_groups_header.clone(), flags.proxy_groups.clone());
    Ok(Some(Proxy { user_header, groups_header, groups, secret }))
}

fn public_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text.trim()).ok().filter(|url| url.scheme() == "https");
    let url = url.ok_or("users' tokens pass through it, so begin it with https://")?;
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "/-._".contains(c);
    match url.path().chars().all(is_plain) && !url.path().contains("//") && url.query().is_none() {
        true => Ok(url),
        false => Err("give it no query, and a path of only letters, digits and /-._"),
    }
}
