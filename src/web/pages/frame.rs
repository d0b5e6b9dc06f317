//! What surrounds every page.

use axum::response::{IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};

use super::Page;
use super::widgets::Icon;
use crate::web::access::Viewer;
use crate::web::{App, assets};

/// A page that shows nothing of the cluster.
pub fn fixed(app: &App, page: Page) -> Response {
    document(app, page, html! {}, html! {})
}

pub fn live(app: &App, viewer: &Viewer, can_sign_out: bool, page: Page) -> Response {
    let base = app.site.base();
    let session = html! {
        @if let Some(name) = &app.cluster_name { span.cluster { (name) } }
        span #connection role="status" { "Connecting" }
        @if let Some(name) = &viewer.name { span.user title=(name) { (Icon::Person) span { (name) } } }
        @if can_sign_out {
            form method="post" action={ (base) "/sign-out" } { button.quiet { "Sign out" } }
        }
    };
    let controls = html! {
        div #lost .banner.bad role="alert" hidden {
            (Icon::Warning)
            p { strong { "The connection is lost." } " This page is out of date, and keeps trying. " a href="" { "Reload" } }
        }
        div #reply role="status" {}
        dialog #confirm aria-labelledby="confirm-title" aria-describedby="confirm-text" {
            form method="dialog" {
                h2 #confirm-title {}
                p #confirm-text {}
                div.buttons {
                    button value="no" autofocus { "Cancel" }
                    button #confirm-yes value="yes" {}
                }
            }
        }
        noscript { p.banner { "Without JavaScript, this page neither updates nor takes commands." } }
        link rel="modulepreload" href=(assets::path(base, "morph.js"));
        script type="module" src=(assets::path(base, "app.js")) {}
    };
    document(app, page, session, controls)
}

fn document(app: &App, page: Page, session: Markup, controls: Markup) -> Response {
    let base = app.site.base();
    let markup = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="color-scheme" content="light dark";
                title { (page.full_title()) }
                link rel="icon" href=(assets::path(base, "icon.svg"));
                link rel="stylesheet" href=(assets::path(base, "style.css"));
            }
            body {
                a.skip href="#main" { "Skip to the content" }
                header.top {
                    a.brand href={ (base) "/" } { img src=(assets::path(base, "icon.svg")) alt=""; "Penstock" }
                    (session)
                }
                (controls)
                main #main tabindex="-1" { (page.body) }
            }
        }
    };
    (page.status, markup).into_response()
}
