//! Whose a request is. Nobody is anonymous.

use std::sync::Arc;

use axum::http::header::{AUTHORIZATION, COOKIE, HOST};
use axum::http::{HeaderMap, HeaderName};
use kube::Client;

use super::sessions::Sessions;
use super::{Viewer, is_secret, random_token};
use crate::base::text;
use crate::runtime::{Account, Failure};

const SECRET_HEADER: &str = "x-proxy-secret";

pub enum SignIn {
    Owner(Arc<Viewer>),
    Team(Box<Team>),
}

pub struct Team {
    /// The dashboard's own, which may impersonate if there is a proxy.
    client: Client,
    anonymous: Client,
    proxy: Option<Proxy>,
    sessions: Sessions,
}

/// A proxy that has authenticated the user, and proves itself by a secret.
pub struct Proxy {
    pub user_header: HeaderName,
    pub groups_header: HeaderName,
    /// The only ones that are passed on.
    pub groups: Vec<String>,
    pub secret: String,
}

#[derive(Debug, thiserror::Error)]
pub enum Denial {
    #[error("sign in first")]
    Unknown,
    #[error("the cluster does not accept that token. It may have expired, or be another cluster's")]
    BadToken,
    #[error("{0}")]
    BadProxy(&'static str),
    #[error("{0}")]
    Cluster(Failure),
}

impl From<Failure> for Denial {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Unauthorized => Self::BadToken,
            _ => Self::Cluster(failure),
        }
    }
}

impl SignIn {
    pub fn team(client: &Client, anonymous: Client, proxy: Option<Proxy>) -> Self {
        let (client, sessions) = (client.clone(), Sessions::default());
        Self::Team(Team { client, anonymous, proxy, sessions }.into())
    }

    pub async fn viewer(&self, headers: &HeaderMap) -> Result<Arc<Viewer>, Denial> {
        let team = match self {
            Self::Owner(owner) => return Ok(owner.clone()),
            Self::Team(team) => team,
        };
        let proxy = team.proxy.as_ref().filter(|it| headers.contains_key(&it.user_header));
        let (proof, account) = if let Some(proxy) = proxy {
            let (user, groups) = proxy.read(headers)?;
            let account = Account::impersonated(&team.client, user, &groups);
            (format!("proxy {user:?} {groups:?}"), account)
        } else if let Some(token) = values(headers, &AUTHORIZATION).find_map(bearer) {
            (format!("bearer {token}"), Account::of_token(&team.anonymous, token))
        } else {
            let found =
                session_ids(headers).find_map(|id| team.sessions.find(&format!("cookie {id}")));
            return found.ok_or(Denial::Unknown);
        };
        if let Some(viewer) = team.sessions.find(&proof) {
            return Ok(viewer);
        }
        let viewer = Viewer::sign_in(account.map_err(|_| Denial::BadToken)?).await?;
        Ok(team.sessions.add(&proof, viewer))
    }

    /// Gives the cookie of a new session, less its attributes.
    pub async fn with_token(&self, headers: &HeaderMap, typed: &str) -> Result<String, Denial> {
        let Self::Team(team) = self else { return Err(Denial::Unknown) };
        // A terminal breaks a long token into lines.
        let token: String = bearer(typed.trim()).unwrap_or(typed).split_whitespace().collect();
        let account = Account::of_token(&team.anonymous, &token).ok().filter(|_| !token.is_empty());
        let viewer = Viewer::sign_in(account.ok_or(Denial::BadToken)?).await?;
        let id = random_token().ok_or(Denial::Unknown)?;
        tracing::info!(user = viewer.name, "signed in");
        team.sessions.add(&format!("cookie {id}"), viewer);
        Ok(format!("{}{id}", cookie_start(headers)))
    }

    /// Whether signing out would end anything. A proxy's user is signed in again at once.
    pub fn can_sign_out(&self, headers: &HeaderMap) -> bool {
        matches!(self, Self::Team(_)) && session_ids(headers).next().is_some()
    }

    /// Gives the cookie that takes the session's place.
    pub async fn sign_out(&self, headers: &HeaderMap) -> String {
        if let (Self::Team(_), Ok(viewer)) = (self, self.viewer(headers).await) {
            viewer.leave();
        }
        format!("{}; Max-Age=0", cookie_start(headers))
    }
}

impl Proxy {
    fn read<'h>(&self, headers: &'h HeaderMap) -> Result<(&'h str, Vec<&'h str>), Denial> {
        if !headers.get(SECRET_HEADER).is_some_and(|it| is_secret(it.as_bytes(), &self.secret)) {
            return Err(Denial::BadProxy(
                "the request names a user, and its X-Proxy-Secret is missing or wrong: have the proxy send the dashboard's secret",
            ));
        }
        let users: Vec<&str> = values(headers, &self.user_header).collect();
        // A second one would be the browser's own, which the proxy has let through.
        let user = match users[..] {
            [user] if !user.is_empty() && !user.starts_with("system:") => user,
            _ => {
                return Err(Denial::BadProxy(
                    "the proxy has to name one user, and none that begins with system:",
                ));
            }
        };
        let named =
            values(headers, &self.groups_header).flat_map(|it| it.split(',')).map(str::trim);
        Ok((user, named.filter(|group| self.groups.iter().any(|it| it == group)).collect()))
    }
}

fn values<'h>(
    headers: &'h HeaderMap,
    name: &HeaderName,
) -> impl Iterator<Item = &'h str> + use<'h> {
    headers
        .get_all(name)
        .into_iter()
        .map(|it| str::from_utf8(it.as_bytes()).unwrap_or_default().trim())
}

fn bearer(text: &str) -> Option<&str> {
    let (scheme, token) = text.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// Cookies know no ports, so two port-forwards would otherwise sign each other's user out.
fn cookie_start(headers: &HeaderMap) -> String {
    format!("penstock-{:.8}=", text::digest(values(headers, &HOST).next().unwrap_or_default()))
}

fn session_ids(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let cookies = values(headers, &COOKIE).flat_map(|it| it.split(';'));
    let start = cookie_start(headers);
    cookies.filter_map(move |it| it.trim().strip_prefix(&start))
}
