//! The commands that a group gives its members.

use super::Advance;
use crate::base::text;
use crate::engine::command::{self, Command, Log, Verb};
use crate::engine::{Wait, WaitReason};
use crate::kinds::group::member::Member;
use crate::object::{Child, Order};

impl Advance<'_, '_> {
    /// Queues a command unless it has been given, and gives the wait for its effect.
    ///
    /// Its text follows from the stored round and the member, so it is given once whatever crashes.
    /// One that was refused is given again when the member's spec changes.
    pub(super) fn order(&mut self, member: &Member, verb: Verb, to: Option<&str>) -> Wait {
        let (group, object) = (&self.observed.owner, &member.object);
        let by = Some(format!("releasegroup/{}", group.name()));
        let command = Command {
            to: to.map(str::to_owned),
            by: by.clone(),
            ..Command::new(verb, &member.view.revision)
        };
        let (round, release) = (self.state.round.number, member.latest_number());
        let occasion = format!("{} {round} {release} {}", group.uid(), object.generation());
        let given = format!("{command} {}", text::digest(&occasion));
        let (log, done) = (Log::of(object), verb.done());
        let reply = log.reply_to(&given);
        if let Some(refusal) = reply.and_then(|it| it.refusal.as_ref()) {
            return self
                .stuck(&format!("{} to be {done}, which it has refused: {refusal}", member.id));
        }
        let is_ours = |text: &&str| text.parse::<Command>().is_ok_and(|it| it.by == by);
        if reply.is_none()
            && !log.spent.contains(&given)
            && !command::pending(object).iter().any(is_ours)
        {
            let patch = command::enqueue(object, &given, self.pass.now).1;
            self.commands
                .push(Child::existing(member.kind, object).with(Order::Grow, patch).urgent());
        }
        Wait::new(WaitReason::Group, format!("{} to be {done}. {}", member.id, self.way_out()))
    }
}
