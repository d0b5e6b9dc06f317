//! The pages and banners that say why there is nothing, or nothing new, to show.

use axum::http::StatusCode;
use maud::{Markup, html};

use super::widgets::{Icon, sentence};
use super::{Canvas, Page};
use crate::object::{Kind, Unreadable};
use crate::runtime::{Failure, Right};
use crate::web::App;
use crate::web::access::Denial;
use crate::web::board::Listing;
use crate::web::place::Target;

fn notice(status: StatusCode, icon: Icon, title: &str, text: Markup) -> Page {
    let body = html! { section #notice .notice { (icon) h1 { (title) } (text) } };
    Page { status, ..Page::new(title, body) }
}

fn home(base: &str) -> Markup {
    html! { p { a href={ (base) "/" } { "See all releases" } } }
}

pub fn with_banner(page: Page, app: &App) -> Page {
    let trouble = if !app.health.is_reachable() || app.mirror.is_behind() {
        ("The cluster does not answer.", "This is what was last seen of it.")
    } else if app.health.is_operator_gone() {
        ("The operator is not running.", "No release moves, and commands wait until it is back.")
    } else {
        return page;
    };
    let body = html! {
        div #trouble .banner.bad role="alert" { (Icon::Warning) p { strong { (trouble.0) } " " (trouble.1) } }
        (page.body)
    };
    Page { body, ..page }
}

pub fn failure(failure: &Failure) -> Page {
    let text = match failure {
        Failure::Unauthorized => html! {
            p { "It does not accept your kubeconfig's credentials. Renew them, and start " code { "penstock dashboard" } " again." }
        },
        _ => {
            html! { p { "What you may see cannot be told, so nothing is shown. This page keeps trying." } pre { (failure) } }
        }
    };
    notice(StatusCode::SERVICE_UNAVAILABLE, Icon::Warning, "The cluster cannot be asked", text)
}

pub fn no_such_page(base: &str) -> Page {
    notice(StatusCode::NOT_FOUND, Icon::Question, "There is no such page", home(base))
}

pub fn missing(base: &str, target: &Target) -> Page {
    let text = html! {
        p { "The namespace " code { (target.key.namespace) } " has no " code { (target.name()) } ". It shows here once it is created." }
        (home(base))
    };
    notice(StatusCode::NOT_FOUND, Icon::Question, "There is no such release", text)
}

pub fn elsewhere(base: &str, watched: &str) -> Page {
    let text = html! { p { "This dashboard shows only " code { (watched) } "." } (home(base)) };
    notice(StatusCode::NOT_FOUND, Icon::Question, "That is in another namespace", text)
}

pub fn unreadable(canvas: &Canvas<'_>, target: &Target, why: &Unreadable) -> Page {
    let (kind, namespace) = (target.key.kind, &target.key.namespace);
    if !canvas.viewer.may(&Right::List(kind, Some(namespace.clone()))) {
        let text = html! {
            p { "That takes the right to list " code { (kind.crd_name()) } " in the namespace " code { (namespace) } "." }
            (grant(canvas, namespace))
            (home(canvas.base))
        };
        return notice(StatusCode::FORBIDDEN, Icon::Shield, "You may not see this release", text);
    }
    let text = html! { p { (gap(kind, why)) } };
    notice(StatusCode::NOT_FOUND, Icon::Warning, "This release cannot be read", text)
}

fn grant(canvas: &Canvas<'_>, namespace: &str) -> Markup {
    let user = canvas.viewer.name.as_deref().unwrap_or("YOU");
    let (user, namespace) = (shlex::try_quote(user).unwrap_or_default(), namespace);
    html! {
        p { "An administrator can give it with:" }
        pre { "kubectl -n " (namespace) " create rolebinding NAME --clusterrole=view --user=" (user) }
    }
}

/// Why a whole kind is missing.
fn gap(kind: &Kind, why: &Unreadable) -> Markup {
    html! {
        @match why {
            Unreadable::NotServed(_) => { "The CRD " code { (kind.crd_name()) } " is not installed. The chart installs it." },
            Unreadable::Loading => { "The cluster has yet to list its " code { (kind.plural) } ", so those are missing." },
            _ => { "The dashboard cannot read " code { (kind.plural) } ", so those are left out. If that lasts, check its own account's rights." },
        }
    }
}

/// A kind that is only not installed takes no attention.
pub fn gaps(listing: &Listing) -> Markup {
    html! {
        @for (kind, why) in &listing.gaps {
            @match why {
                Unreadable::NotServed(_) => p.faint { (gap(kind, why)) },
                _ => div.banner.held { (Icon::Warning) p { (gap(kind, why)) } },
            }
        }
    }
}

/// What a release's page leaves out, and for want of whose right.
pub fn hidden(canvas: &Canvas<'_>, namespace: &str, kind: &'static Kind) -> Markup {
    if canvas.viewer.may(&Right::List(kind, Some(namespace.to_owned()))) {
        return gap(kind, &Unreadable::Forbidden(kind));
    }
    html! { "You may not list " code { (kind.plural) } " here, so what those tell is left out." }
}

/// For a list with no release at all.
pub fn empty(canvas: &Canvas<'_>, app: &App, listing: &Listing) -> Page {
    let gaps = gaps(listing);
    let scope =
        html! { @if let Some(name) = &app.namespace { " in the namespace " code { (name) } } };
    if listing.is_loading() {
        notice(StatusCode::OK, Icon::Clock, "Loading", gaps)
    } else if listing.is_whole {
        let text = html! {
            p { "A Canary, a Rollout or an ExtendedDaemonSet shows here as soon as it is applied" (scope) ". To try one of Penstock's examples:" }
            pre { "kubectl apply -f examples/traefik" }
            (gaps)
        };
        notice(StatusCode::OK, Icon::Play, "No releases yet", text)
    } else {
        let text = html! {
            p { "Either there is none" (scope) ", or you lack the right to list Canaries, Rollouts and ExtendedDaemonSets where they are." }
            (grant(canvas, app.namespace.as_deref().unwrap_or("NAMESPACE")))
            (gaps)
        };
        notice(StatusCode::OK, Icon::Shield, "No releases that you may see", text)
    }
}

/// `next` is the page to go on to.
pub fn sign_in(base: &str, next: &str, denial: &Denial) -> Page {
    let status = match denial {
        Denial::Unknown | Denial::BadToken => StatusCode::UNAUTHORIZED,
        Denial::BadProxy(_) => StatusCode::FORBIDDEN,
        Denial::Cluster(_) => StatusCode::SERVICE_UNAVAILABLE,
    };
    let text = html! {
        p { "You see and do here what your Kubernetes token allows, and no more." }
        @if !matches!(denial, Denial::Unknown) {
            div.banner.bad role="alert" { (Icon::Warning) p { (sentence(&denial.to_string())) "." } }
        }
        form.sign-in method="post" action={ (base) "/sign-in" } {
            input type="hidden" name="next" value=(next);
            label for="token" { "Token" }
            input #token type="password" name="token" autocomplete="off" required autofocus;
            button.primary { "Sign in" }
        }
        p.faint { "Paste your ID token, or a ServiceAccount's:" }
        pre { "kubectl -n NAMESPACE create token NAME" }
    };
    notice(status, Icon::Person, "Sign in", text)
}
