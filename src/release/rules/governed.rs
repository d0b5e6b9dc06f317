//! Runs any kind of release under its policies and its group.

use serde_json::Value;

use super::Record;
use super::approval::{self, Approval};
use super::membership::Membership;
use super::policies::Policies;
use crate::base::Time;
use crate::engine::command::{Command, CommandError, Verb};
use crate::engine::gates::{Cause, Gate, Gates, Stop};
use crate::engine::meter::Exporter;
use crate::engine::{Machine, Pass, WebhookCall};
use crate::object::{Cluster, Event, EventType, Kind, Milestone, Object, Order, Wanted};
use crate::release::history::History;

/// How many approvals of one release the history names.
const MOST_NAMED: usize = 5;

pub struct Governed<M>(pub M);

pub struct Rules {
    owner: Object,
    record: Record,
    policies: Policies,
    approvals: Vec<Approval>,
    membership: Membership,
    history: History,
}

impl Rules {
    /// Gives none where there is nothing to apply, and nothing at all while a cache is filling.
    fn read(kind: &Kind, owner: &Object, cluster: &dyn Cluster) -> Option<Option<Self>> {
        let record = Record::of(owner);
        // Both are read before either can fail, so that they load side by side.
        let (policies, membership) =
            Policies::read(owner, &record, cluster).zip(Membership::read(owner, cluster))?;
        let has_approvals = !policies.is_empty() || approval::was_given(owner);
        if !has_approvals && record.hold.is_none() && matches!(membership, Membership::Alone) {
            return Some(None);
        }
        let approvals =
            if has_approvals { Approval::read(kind, owner, cluster)? } else { Vec::new() };
        let history = History::of(owner).unwrap_or_default();
        Some(Some(Self { owner: owner.clone(), record, policies, approvals, membership, history }))
    }

    fn gates(&self, kind: &Kind, pass: &Pass<'_>) -> Gates {
        let Self { owner, history, .. } = self;
        let (kind_name, name, namespace) =
            (kind.name.to_lowercase(), owner.name(), owner.namespace());
        let approve = format!("penstock approve {kind_name}/{name} -n {namespace}");
        let mut barriers = self.policies.barriers(&self.approvals, &approve, pass);
        barriers.extend(self.membership.barriers(kind, owner, history, pass));
        // Nothing holds the way back.
        let before = history.good_before(&history.live).map(|row| &row.revision);
        barriers.iter_mut().for_each(|barrier| barrier.open_for.extend(before.cloned()));
        Gates::new(barriers, self.record.hold.clone())
    }

    fn approvals_of<'a>(&'a self, revision: &'a str) -> impl Iterator<Item = &'a Approval> {
        self.approvals.iter().filter(move |it| it.revision == revision).take(MOST_NAMED)
    }

    /// Why a promotion by hand would only run into a gate, if it would.
    fn refusal_of(
        &self,
        Command { verb, revision, .. }: &Command,
        gates: &Gates,
    ) -> Option<CommandError> {
        self.history.underway().filter(|latest| latest.row.revision == *revision)?;
        let usual = match verb {
            Verb::Promote => Gate::Step,
            Verb::PromoteFully => Gate::AllTraffic,
            _ => return None,
        };
        let gate = gates.earlier_stop(revision).map_or(usual, |stop| stop.gate.max(usual));
        Some(gates.barrier(gate, revision)?.wait.clone().into())
    }

    fn announce(&self, pass: &mut Pass<'_>) -> Option<Stop> {
        let underway = self.history.underway().map_or("", |latest| &latest.row.revision);
        for approval in self.approvals_of(underway).filter(|it| !it.is_in(&self.history)) {
            let through = if approval.through_freeze { ", also for a freeze" } else { "" };
            let message =
                format!("{} has approved revision {underway}{through}", approval.approver);
            pass.events.push(Event::new(EventType::Normal, "Approved", &message));
        }
        let (stop, barrier) = pass.gates.stop(pass.now)?;
        if pass.gates.earlier_stop(&stop.revision).is_none_or(|it| it.holder != stop.holder) {
            let message = format!("Revision {} waits for {}", stop.revision, barrier.wait.message);
            pass.events.push(Event::new(EventType::Normal, "ReleaseHeld", &message));
            // Waiting one's turn is no news.
            if stop.holder.cause != Cause::Order {
                pass.mark(Milestone::Held, None);
            }
        }
        Some(stop)
    }
}

impl<M: Machine> Machine for Governed<M> {
    type Observed = (M::Observed, Option<Rules>);
    type Next = (M::Next, Record);

    const KIND: &'static Kind = M::KIND;
    const MANAGER: &'static str = M::MANAGER;
    const GATE: &'static Kind = M::GATE;
    const HAS_STATUS_SUBRESOURCE: bool = M::HAS_STATUS_SUBRESOURCE;
    const TAKES_COMMANDS: bool = M::TAKES_COMMANDS;
    const REVISION: &'static [&'static str] = M::REVISION;

    fn concerns(&self, object: &Object) -> bool {
        self.0.concerns(object)
    }

    fn exporter(&self) -> Option<&dyn Exporter> {
        self.0.exporter()
    }

    fn observe(&self, owner: &Object, cluster: &dyn Cluster) -> Option<Self::Observed> {
        let rules = Rules::read(M::KIND, owner, cluster)?;
        let with_defaults = rules.as_ref().map(|rules| rules.policies.with_defaults(owner));
        Some((self.0.observe(with_defaults.as_ref().unwrap_or(owner), cluster)?, rules))
    }

    fn advance(&self, (observed, rules): &Self::Observed, pass: &mut Pass<'_>) -> Self::Next {
        let Some(rules) = rules else { return (self.0.advance(observed, pass), Record::default()) };
        pass.gates = rules.gates(M::KIND, pass);
        let refusal = pass.command.as_ref().and_then(|it| rules.refusal_of(it, &pass.gates));
        let refused = pass.command.take_if(|_| refusal.is_some());
        let next = self.0.advance(observed, pass);
        // An abort may have been taken in its place.
        if refused.is_some() && pass.command.is_none() {
            (pass.command, pass.reply) = (refused, refusal.map(Err));
        }
        let hold = rules.announce(pass);
        let is_underway = rules.history.underway().is_some() || hold.is_some();
        if let Some(change) = pass.gates.next_change().filter(|_| is_underway) {
            pass.reached(change);
        }
        (next, Record { policies: rules.policies.to_note(is_underway), hold })
    }

    fn status(
        &self,
        (observed, _): &Self::Observed,
        (next, record): &Self::Next,
        now: Time,
    ) -> Value {
        let mut status = self.0.status(observed, next, now);
        record.store(&mut status);
        status
    }

    fn render(&self, (observed, _): &Self::Observed, (next, _): &Self::Next) -> Vec<Wanted> {
        self.0.render(observed, next)
    }

    fn is_urgent(&self, (next, _): &Self::Next) -> bool {
        self.0.is_urgent(next)
    }

    fn notify(
        &self,
        (observed, _): &Self::Observed,
        cluster: &dyn Cluster,
        status: &mut Value,
        pass: &mut Pass<'_>,
    ) -> Option<()> {
        self.0.notify(observed, cluster, status, pass)
    }

    /// Also names the approvers, and deletes each approval that is not about the release under way.
    fn record(
        &self,
        (observed, rules): &Self::Observed,
        (next, _): &Self::Next,
        cluster: &dyn Cluster,
        status: &mut Value,
        pass: &Pass<'_>,
        news: &[Event],
    ) -> Vec<Wanted> {
        let mut records = self.0.record(observed, next, cluster, status, pass, news);
        let Some(rules) = rules.as_ref().filter(|it| !it.approvals.is_empty()) else {
            return records;
        };
        let underway = History::amend(status, |history| {
            let revision =
                history.latest.as_ref().map(|it| it.row.revision.clone()).unwrap_or_default();
            let was_underway =
                rules.history.underway().is_some_and(|it| it.row.revision == revision);
            for approval in rules.approvals_of(&revision).filter(|_| was_underway) {
                history.note(approval.entry());
            }
            history.underway().map(|_| revision)
        });
        let is_spent = |it: &&Approval| {
            underway.as_ref().is_some_and(|open| open.as_ref() != Some(&it.revision))
        };
        let spent = rules.approvals.iter().filter(is_spent);
        records.extend(spent.map(|it| it.child.deleted().at(Order::Record)));
        records
    }

    fn forward(
        &self,
        (observed, _): &Self::Observed,
        (next, _): &Self::Next,
        event: &Event,
        now: Time,
    ) -> Vec<WebhookCall> {
        self.0.forward(observed, next, event, now)
    }
}
