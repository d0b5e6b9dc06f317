//! One viewer at one page.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use super::App;
use super::access::{SignIn, Viewer};
use super::board::{Listing, State};
use super::detail::{Detail, Lookup};
use super::pages::{self, Canvas, Page, Parts, notices};
use super::place::Place;
use crate::runtime::{Failure, Reader, now};

/// How long a page waits for what is loading before it says so: when it is opened, and in an update.
const FIRST_PATIENCE: Duration = Duration::from_secs(3);
const PATIENCE: Duration = Duration::from_millis(500);

pub struct Screen {
    app: Arc<App>,
    viewer: Arc<Viewer>,
    place: Place,
    reader: Reader,
    board: watch::Receiver<State>,
    parts: Parts,
    patience: Duration,
}

impl Screen {
    pub fn new(app: Arc<App>, viewer: Arc<Viewer>, place: Place) -> Self {
        let (reader, board) = (app.mirror.reader(), app.board.changes());
        Self {
            app,
            viewer,
            place,
            reader,
            board,
            parts: Parts::default(),
            patience: FIRST_PATIENCE,
        }
    }

    /// None once the viewer has to sign in again.
    pub async fn draw(&mut self) -> Option<Page> {
        let page = match self.page().await {
            Err(Failure::Unauthorized) if matches!(self.app.sign_in, SignIn::Team(_)) => {
                self.viewer.leave();
                return None;
            }
            page => page.unwrap_or_else(|failure| notices::failure(&failure)),
        };
        self.parts.finish();
        (!self.viewer.has_left()).then(|| notices::with_banner(page, &self.app))
    }

    /// Returns when something on the page may have changed, or else at `end`.
    pub async fn wait(&mut self, end: Instant) {
        match self.place {
            Place::List(_) => _ = timeout_at(end, self.board.changed()).await,
            _ => self.reader.wait(end).await,
        }
    }

    async fn page(&mut self) -> Result<Page, Failure> {
        let Self { app, viewer, place, reader, board, parts, patience } = self;
        let (end, base) = (Instant::now() + std::mem::replace(patience, PATIENCE), app.site.base());
        let canvas = |parts| Canvas { base, viewer, now: now(), parts };
        let (target, comparison) = match place {
            Place::List(filter) => {
                let listing = list(app, viewer, board, end).await?;
                return Ok(pages::list(&mut canvas(parts), app, &listing, filter));
            }
            Place::Release(target) => (target, None),
            Place::History(target, comparison) => (target, Some(comparison)),
        };
        if let Some(watched) = app.namespace.as_ref().filter(|it| **it != target.key.namespace) {
            return Ok(notices::elsewhere(base, watched));
        }
        Ok(match (Detail::look_up(target, viewer, reader, end).await?, comparison) {
            (Lookup::Found(detail), None) => pages::release(&mut canvas(parts), &detail),
            (Lookup::Found(detail), Some(it)) => pages::history(&mut canvas(parts), &detail, it),
            (Lookup::Missing, _) => notices::missing(base, target),
            (Lookup::Unreadable(why), _) => notices::unreadable(&canvas(parts), target, &why),
        })
    }
}

async fn list(
    app: &App,
    viewer: &Viewer,
    board: &mut watch::Receiver<State>,
    end: Instant,
) -> Result<Listing, Failure> {
    loop {
        board.mark_unchanged();
        let listing = app.board.seen_by(viewer, app.namespace.as_deref()).await?;
        if !listing.is_loading() || end <= Instant::now() {
            return Ok(listing);
        }
        // A kind that turns out to be missing or forbidden changes nothing on the board.
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}
