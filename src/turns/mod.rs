//! Something scarce, shared fairly: namespaces that wait for it take turns, however many of each
//! one's objects are waiting.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::oneshot;

#[derive(Clone)]
pub struct Turns(Arc<Mutex<State>>);

struct State {
    free: usize,
    /// Below the total, this leaves room beside a namespace that holds on to all it has.
    most_each: usize,
    /// Of the namespaces that hold or want a turn.
    lines: HashMap<Arc<str>, Line>,
    /// Those that wait, the next first.
    order: VecDeque<Arc<str>>,
}

#[derive(Default)]
struct Line {
    held: usize,
    waiting: VecDeque<oneshot::Sender<Turn>>,
}

/// It ends when it is dropped.
pub struct Turn {
    turns: Option<Turns>,
    namespace: Arc<str>,
}

impl Turns {
    pub fn new(total: usize, most_each: usize) -> Self {
        let state = State { free: total, most_each, lines: HashMap::new(), order: VecDeque::new() };
        Self(Arc::new(state.into()))
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// First come, first served within a namespace.
    pub async fn take(&self, namespace: &str) -> Turn {
        let (namespace, (sender, receiver)): (Arc<str>, _) = (namespace.into(), oneshot::channel());
        {
            let state = &mut *self.lock();
            let line = state.lines.entry(namespace.clone()).or_default();
            if line.waiting.is_empty() {
                state.order.push_back(namespace.clone());
            }
            line.waiting.push_back(sender);
        }
        self.hand_out();
        receiver.await.unwrap_or(Turn { turns: None, namespace })
    }

    fn hand_out(&self) {
        loop {
            let Some((namespace, waiter)) = self.lock().next() else { return };
            // One that has given up is passed over here. Its turn's drop would recurse.
            if let Err(mut unwanted) = waiter.send(Turn { turns: Some(self.clone()), namespace }) {
                unwanted.turns = None;
                self.lock().give_back(&unwanted.namespace);
            }
        }
    }
}

impl State {
    fn next(&mut self) -> Option<(Arc<str>, oneshot::Sender<Turn>)> {
        let has_room =
            |name: &Arc<str>| self.lines.get(name).is_some_and(|it| it.held < self.most_each);
        let place = (self.free > 0).then(|| self.order.iter().position(has_room))??;
        let namespace = self.order.remove(place)?;
        let line = self.lines.get_mut(&namespace)?;
        let waiter = line.waiting.pop_front()?;
        (line.held, self.free) = (line.held + 1, self.free - 1);
        if !line.waiting.is_empty() {
            self.order.push_back(namespace.clone());
        }
        Some((namespace, waiter))
    }

    fn give_back(&mut self, namespace: &str) {
        let Some(line) = self.lines.get_mut(namespace) else { return };
        (line.held, self.free) = (line.held - 1, self.free + 1);
        if line.held == 0 && line.waiting.is_empty() {
            self.lines.remove(namespace);
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        if let Some(turns) = self.turns.take() {
            turns.lock().give_back(&self.namespace);
            turns.hand_out();
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use futures::future::join_all;

    use super::*;

    #[tokio::test]
    async fn a_namespace_waits_for_no_more_than_one_turn_of_each_other() {
        let (turns, served) = (Turns::new(1, 1), Mutex::new(String::new()));
        let wait = async |namespace: char| {
            let _turn = turns.take(&namespace.to_string()).await;
            tokio::task::yield_now().await;
            served.lock().unwrap().push(namespace);
        };
        join_all("aaaaaabbc".chars().map(wait)).await;
        assert_eq!(*served.lock().unwrap(), "aabcabaaa");
        assert!(turns.lock().lines.is_empty());
    }

    #[tokio::test]
    async fn one_that_holds_on_leaves_room_and_those_that_give_up_take_none() {
        let turns = Turns::new(3, 2);
        let held = [turns.take("a").await, turns.take("a").await];
        assert!((0..100_000).all(|_| turns.take("a").now_or_never().is_none()));
        assert!(turns.take("b").now_or_never().is_some());
        drop(held);
        assert_eq!(turns.lock().free, 3);
    }
}
