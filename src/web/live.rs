//! Keeps an open page up to date, by server-sent events.

use std::convert::Infallible;
use std::time::Duration;

use axum::http::StatusCode;
use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use futures::{Stream, StreamExt, stream};
use serde_json::json;
use tokio::time::{Instant, sleep_until};

use super::App;
use super::access::Viewer;
use super::screen::Screen;

pub const MOST_STREAMS: usize = 1000;
/// Changes that come sooner are sent together.
const PACE: Duration = Duration::from_millis(250);
/// Times on a page move on, and the browser takes silence for a lost connection.
const TICK: Duration = Duration::from_secs(1);

pub fn follow(app: &App, viewer: &Viewer, screen: Screen) -> Response {
    let permits = [&viewer.streams, &app.streams].map(|it| it.clone().try_acquire_owned().ok());
    if permits.iter().any(Option::is_none) {
        return (StatusCode::TOO_MANY_REQUESTS, "Too many pages are open. Close some.")
            .into_response();
    }
    let start = Some((screen, String::new(), None::<Instant>, permits));
    respond(stream::unfold(start, |state| async move {
        let (mut screen, sent, drawn, permits) = state?;
        if let Some(drawn) = drawn {
            screen.wait(drawn + TICK).await;
            sleep_until(drawn + PACE).await;
        }
        let drawn = Some(Instant::now());
        let Some(page) = screen.draw().await else { return Some((reload(), None)) };
        let news = json!({"title": page.full_title(), "html": page.body.into_string()}).to_string();
        let event = Event::default().data(if news == sent { "{}" } else { &news });
        Some((event, Some((screen, news, drawn, permits))))
    }))
}

/// Has the browser load the page again, and so come to the sign-in.
pub fn send_away() -> Response {
    respond(stream::iter([reload()]))
}

fn reload() -> Event {
    Event::default().data(r#"{"reload":true}"#)
}

fn respond(events: impl Stream<Item = Event> + Send + 'static) -> Response {
    // NGINX would hold the events back until its buffer is full.
    ([("x-accel-buffering", "no")], Sse::new(events.map(Ok::<_, Infallible>))).into_response()
}
