//! Carrying out what a viewer has asked for, with their own credentials.

use std::time::Duration;

use axum::http::StatusCode;
use serde::Deserialize;
use tokio::time::Instant;

use super::App;
use super::access::Viewer;
use super::detail::{Detail, Lookup};
use super::place::Target;
use crate::base::time::span_of;
use crate::engine::command::{Command, Fate, Ticket, Verb};
use crate::kinds::{Restart, is_name};
use crate::object::kind::RELEASE_APPROVAL;
use crate::release::explanation::{Need, need};
use crate::release::overview::Overview;
use crate::release::past::Undo;
use crate::release::rules::approval::{self, APPROVE, APPROVE_THROUGH};
use crate::runtime::{Failure, Reader, now};

pub const RESTART: &str = "restart";
/// An abort must not wait for the rest of a page to load.
const GLANCE: Duration = Duration::from_millis(500);
const PATIENCE: Duration = Duration::from_secs(10);

/// With what was on the screen.
#[derive(Deserialize)]
pub struct Request {
    /// A command's verb, `restart`, or an approval as the history calls it.
    action: String,
    revision: String,
    /// See [`position`].
    #[serde(default)]
    step: String,
    /// The release that an undo goes to.
    to: Option<u32>,
}

pub type Reply = (StatusCode, String);

/// Tells one wait that a promotion would end from the next.
pub fn position(view: &Overview) -> String {
    let step = view.step.map_or("start".to_owned(), |at| at.to_string());
    if need(view) == Some(Need::Approval) { format!("{step}-{}", view.phase) } else { step }
}

pub async fn carry_out(app: &App, viewer: &Viewer, target: &Target, request: Request) -> Reply {
    let reply =
        attempt(app, viewer, target, &request).await.unwrap_or_else(|failure| match failure {
            Failure::Unauthorized => (StatusCode::UNAUTHORIZED, format!("Not done: {failure}.")),
            Failure::Unreachable(cause) => (
                StatusCode::BAD_GATEWAY,
                format!(
                    "The cluster did not answer, so it may or may not have been done ({cause})."
                ),
            ),
            _ => (StatusCode::FORBIDDEN, format!("Not done: {failure}.")),
        });
    let (object, Request { action, revision, .. }) = (&target.key, request);
    tracing::info!(user = viewer.name, %object, ?action, ?revision, reply = ?reply.1, "asked");
    reply
}

async fn attempt(
    app: &App,
    viewer: &Viewer,
    target: &Target,
    request: &Request,
) -> Result<Reply, Failure> {
    let (mut reader, end) = (app.mirror.reader(), Instant::now() + PATIENCE);
    loop {
        let found = Detail::look_up(target, viewer, &mut reader, Instant::now() + GLANCE).await?;
        let Lookup::Found(detail) = found else {
            let reply = format!("Not done: {} is gone, or you may not see it.", target.name());
            return Ok((StatusCode::NOT_FOUND, reply));
        };
        if request.action == RESTART {
            return restart(viewer, &detail, request).await;
        }
        if [APPROVE, APPROVE_THROUGH].contains(&request.action.as_str()) {
            return approve(viewer, &detail, request).await;
        }
        let Some(verb) = request.action.parse().ok().filter(|_| is_name(&request.revision)) else {
            return Ok((
                StatusCode::BAD_REQUEST,
                "Not done: name an action and a revision.".to_owned(),
            ));
        };
        let (to, by) = (request.to.map(|it| it.to_string()), viewer.name.clone());
        let command = Command { to, by, ..Command::new(verb, &request.revision) };
        let (ticket, mut patch) = Ticket::issue(&detail.owner, &command, now());
        // A command names only a revision, and two people who approve one gate must not open the next.
        if verb == Verb::Promote && detail.view.revision == request.revision {
            if detail.view.pending_commands.iter().any(|it| it.command == request.action) {
                return Ok(conflict("it has a promotion that the operator has yet to answer"));
            } else if position(&detail.view) != request.step {
                return Ok(conflict("it has left the step that you saw. Look at it again"));
            }
            patch["metadata"]["resourceVersion"] = detail.owner.resource_version().into();
        }
        match viewer.account.patch(&target.key, &patch).await {
            Err(Failure::Conflict(_)) if Instant::now() < end => reader.wait(end).await,
            Err(failure) => return Err(failure),
            Ok(()) => return Ok(reply_to(&command, &ticket, target, &mut reader).await),
        }
    }
}

async fn reply_to(
    command: &Command,
    ticket: &Ticket,
    target: &Target,
    reader: &mut Reader,
) -> Reply {
    let (Command { verb, revision, .. }, name) = (command, target.name());
    let end = Instant::now() + PATIENCE;
    while Instant::now() < end {
        let Ok(Some(owner)) = reader.read(|cluster| cluster.get(&target.key)) else { break };
        match ticket.fate(&owner) {
            Fate::Taken => {
                let undo = Undo::of(&owner).filter(|_| *verb == Verb::Undo);
                let done = undo.map_or(verb.done().to_owned(), |undo| undo.message);
                return (StatusCode::OK, format!("Revision {revision} of {name} was {done}."));
            }
            Fate::Refused(why) => {
                return (
                    StatusCode::CONFLICT,
                    format!("The operator refused to {verb} {name}: {why}."),
                );
            }
            Fate::Cleared => {
                let reply =
                    "It was answered, and a later command has cleared the reply. See the events.";
                return (StatusCode::ACCEPTED, reply.to_owned());
            }
            Fate::Absent | Fate::Queued => reader.wait(end).await,
        }
    }
    let (waited, namespace, key) = (span_of(PATIENCE), &target.key.namespace, &ticket.key);
    let reply = format!(
        "The operator has not replied in {waited}. The command stays queued, for revision {revision} only. To withdraw it: kubectl annotate {name} -n {namespace} {key}-"
    );
    (StatusCode::ACCEPTED, reply)
}

async fn approve(viewer: &Viewer, detail: &Detail, request: &Request) -> Result<Reply, Failure> {
    let Detail { target, owner, view, .. } = detail;
    if view.revision != request.revision {
        return Ok(conflict(&format!("the revision is now {}. Look at it again", view.revision)));
    }
    let through_freeze = request.action == APPROVE_THROUGH;
    match approval::request(target.key.kind, (owner, view), viewer.name.as_deref(), through_freeze)
    {
        Ok(approval) => viewer.account.create(&RELEASE_APPROVAL, &approval).await?,
        Err(why) => return Ok(conflict(why)),
    };
    Ok((StatusCode::OK, format!("Revision {} of {} was approved.", view.revision, target.name())))
}

async fn restart(viewer: &Viewer, detail: &Detail, request: &Request) -> Result<Reply, Failure> {
    let (name, revision) = (detail.target.name(), &detail.view.revision);
    let restart = match Restart::of(detail.target.release, &detail.owner) {
        _ if *revision != request.revision => {
            return Ok(conflict(&format!("the revision is now {revision}. Look at it again")));
        }
        Err(refusal) => return Ok(conflict(&refusal.to_string())),
        Ok(restart) => restart,
    };
    if let Some(harm) = restart.harm(&detail.view) {
        return Ok(conflict(&format!("a restart would {harm}")));
    }
    viewer.account.patch(restart.key(), &restart.patch(now()).1).await?;
    let how = match restart {
        Restart::InPlace(_) => "its pods are replaced in turn",
        Restart::AsRelease(_) => "that goes out as a release",
    };
    Ok((StatusCode::OK, format!("Revision {revision} of {name} restarts, and {how}.")))
}

fn conflict(why: &str) -> Reply {
    (StatusCode::CONFLICT, format!("Not done: {why}."))
}
