//! The routes, and the headers of every reply.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, Path, Query, State};
use axum::http::header::{ACCEPT, CACHE_CONTROL, CONTENT_TYPE, SET_COOKIE};
use axum::http::request::Parts;
use axum::http::uri::PathAndQuery;
use axum::http::{HeaderMap, HeaderValue, Request, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Form, Router};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use serde::Deserialize;
use tokio::net::TcpListener;
use tokio::time::timeout;

use super::access::Denial;
use super::assets::{self, ASSETS};
use super::pages::{frame, notices};
use super::place::{Comparison, Filter, Place, Target};
use super::screen::Screen;
use super::{App, actions, live};
use crate::runtime;

/// In bytes. A token with many groups is the largest thing that is sent.
const LARGEST_BODY: usize = 64 << 10;
/// For a request to come in and its reply to begin.
const DEADLINE: Duration = Duration::from_secs(60);
const FOR_GOOD: &str = "private, max-age=31536000, immutable";
const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    // The second keeps a proxy from compressing events, and so from holding them back.
    ("cache-control", "no-store, no-transform"),
];

type Shared = State<Arc<App>>;
/// A namespace, a kind and a name.
type Named = Path<(String, String, String)>;

pub async fn serve(listener: TcpListener, app: Arc<App>) {
    let routes = TowerToHyperService::new(routes(&app));
    loop {
        let stream = runtime::accept(&listener).await;
        // Or a short event would wait for the one before it to be acknowledged.
        let _ = stream.set_nodelay(true);
        let (app, routes) = (app.clone(), routes.clone());
        let service = service_fn(move |request| handle(app.clone(), routes.clone(), request));
        let mut builder = http1::Builder::new();
        tokio::spawn(
            builder.timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service),
        );
    }
}

async fn handle(
    app: Arc<App>,
    routes: TowerToHyperService<Router>,
    request: Request<Incoming>,
) -> Result<Response, Infallible> {
    let path = request.uri().path();
    let mut response = match app.site.admit(request.method(), path, request.headers()) {
        // A kubelet asks by the pod's address.
        _ if path == "/healthz" => "ok\n".into_response(),
        Err(why) => (StatusCode::FORBIDDEN, why).into_response(),
        Ok(()) => match timeout(DEADLINE, routes.call(request)).await {
            Ok(response) => response?,
            Err(_) => StatusCode::REQUEST_TIMEOUT.into_response(),
        },
    };
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    Ok(response)
}

fn routes(app: &Arc<App>) -> Router {
    let at = |path: &str| format!("{}{path}", app.site.base());
    let mut router = Router::new()
        .route(&at("/"), get(list))
        .route(&at("/releases/{namespace}/{kind}/{name}"), get(release).post(act))
        .route(&at("/releases/{namespace}/{kind}/{name}/history"), get(history))
        .route(&at("/sign-in"), post(sign_in))
        .route(&at("/sign-out"), post(sign_out));
    for (name, media_type, text) in ASSETS {
        let asset =
            move || async move { ([(CONTENT_TYPE, media_type), (CACHE_CONTROL, FOR_GOOD)], text) };
        router = router.route(&assets::path(app.site.base(), name), get(asset));
    }
    router.fallback(other).layer(DefaultBodyLimit::max(LARGEST_BODY)).with_state(app.clone())
}

async fn other(State(app): Shared, head: Parts) -> Response {
    let base = app.site.base();
    if [base, "/"].contains(&head.uri.path()) && !base.is_empty() {
        return Redirect::temporary(&format!("{base}/")).into_response();
    }
    frame::fixed(&app, notices::no_such_page(base))
}

async fn list(State(app): Shared, Query(filter): Query<Filter>, head: Parts) -> Response {
    show(app, Some(Place::List(filter)), head).await
}

async fn release(State(app): Shared, named: Named, head: Parts) -> Response {
    show(app, target(named).map(Place::Release), head).await
}

async fn history(
    State(app): Shared,
    named: Named,
    Query(pair): Query<Comparison>,
    head: Parts,
) -> Response {
    show(app, target(named).map(|target| Place::History(target, pair)), head).await
}

fn target(Path((namespace, kind, name)): Named) -> Option<Target> {
    Target::named(&namespace, &kind, &name)
}

/// A page and its updates have one URL, and differ in what the browser accepts.
async fn show(app: Arc<App>, place: Option<Place>, head: Parts) -> Response {
    let Some(place) = place else { return other(State(app), head).await };
    let is_stream = head.headers.get(ACCEPT).is_some_and(|it| it == "text/event-stream");
    let here = head.uri.path_and_query().map_or("", PathAndQuery::as_str);
    let viewer = match app.sign_in.viewer(&head.headers).await {
        Ok(viewer) => viewer,
        Err(Denial::Unknown | Denial::BadToken) if is_stream => return live::send_away(),
        Err(denial) => return frame::fixed(&app, notices::sign_in(app.site.base(), here, &denial)),
    };
    let mut screen = Screen::new(app.clone(), viewer.clone(), place);
    if is_stream {
        return live::follow(&app, &viewer, screen);
    }
    match screen.draw().await {
        Some(page) => frame::live(&app, &viewer, app.sign_in.can_sign_out(&head.headers), page),
        None => frame::fixed(&app, notices::sign_in(app.site.base(), here, &Denial::BadToken)),
    }
}

async fn act(
    State(app): Shared,
    named: Named,
    headers: HeaderMap,
    Form(request): Form<actions::Request>,
) -> actions::Reply {
    match (app.sign_in.viewer(&headers).await, target(named)) {
        (Ok(viewer), Some(target)) => actions::carry_out(&app, &viewer, &target, request).await,
        (Err(denial), _) => (StatusCode::UNAUTHORIZED, format!("Not done: {denial}.")),
        (_, None) => (StatusCode::NOT_FOUND, "Not done: that names no release.".to_owned()),
    }
}

#[derive(Deserialize)]
struct Credentials {
    token: String,
    /// The page that was asked for.
    #[serde(default)]
    next: String,
}

async fn sign_in(
    State(app): Shared,
    headers: HeaderMap,
    Form(given): Form<Credentials>,
) -> Response {
    let base = app.site.base();
    // A browser takes two slashes, of either sort, for the start of another site.
    let is_ours = |path: &PathAndQuery| {
        let rest = path.as_str().strip_prefix(base).and_then(|rest| rest.strip_prefix('/'));
        rest.is_some_and(|rest| !rest.starts_with(['/', '\\']) && rest.is_ascii())
    };
    let next =
        given.next.parse().ok().filter(is_ours).map_or(format!("{base}/"), |it| it.to_string());
    match app.sign_in.with_token(&headers, &given.token).await {
        Ok(cookie) => with_cookie(&app, &headers, &cookie, &next),
        Err(denial) => frame::fixed(&app, notices::sign_in(base, &next, &denial)),
    }
}

async fn sign_out(State(app): Shared, headers: HeaderMap) -> Response {
    let cookie = app.sign_in.sign_out(&headers).await;
    with_cookie(&app, &headers, &cookie, &format!("{}/", app.site.base()))
}

fn with_cookie(app: &App, headers: &HeaderMap, cookie: &str, next: &str) -> Response {
    let is_secure = app.site.origin_for(headers).is_some_and(|it| it.starts_with("https:"));
    let (base, secure) = (app.site.base(), if is_secure { "; Secure" } else { "" });
    let cookie = format!("{cookie}; Path={base}/; HttpOnly; SameSite=Lax{secure}");
    ([(SET_COOKIE, cookie)], Redirect::to(next)).into_response()
}
