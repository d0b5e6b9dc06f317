//! A split as a list of rules, for the routers whose routes are such lists.

use serde_json::Value;

use super::{Affinity, Backend, Listing, Route, Session, Split};
use crate::base::Weight;
use crate::base::text::regex_literal;

/// What becomes of some requests.
pub(super) struct Rule<'a> {
    /// Whether it is only for requests that meet [`Route::matches`].
    pub audience_only: bool,
    /// A pattern that the `Cookie` header must also meet.
    pub cookie: Option<String>,
    pub shares: Vec<Share<'a>>,
    /// A `Set-Cookie` for every answer.
    pub expiry: Option<String>,
    /// The share of the requests that is also copied to the canary.
    pub mirror: Option<Weight>,
}

pub(super) struct Share<'a> {
    pub backend: &'a Backend,
    pub weight: Weight,
    /// A `Set-Cookie` for this backend's answers.
    pub cookie: Option<String>,
}

impl Route {
    /// The narrowest rule comes first, and the last takes whatever is left.
    pub(super) fn rules(&self, split: Split) -> Vec<Rule<'_>> {
        let mut rules = match split {
            Split::Audience(weight, session) => self.rules_for_audience(weight, session),
            _ => self.rules_for_all(split),
        };
        if let (Listing::AroundShare(_), Some(Rule { shares, .. })) =
            (self.listing, rules.last_mut())
        {
            for (place, backend) in [&self.stable, &self.canary].into_iter().enumerate() {
                if shares.iter().all(|share| share.backend.service != backend.service) {
                    shares.insert(place, Share { backend, weight: Weight::NONE, cookie: None });
                }
            }
        }
        rules
    }

    fn rules_for_audience(&self, weight: Weight, session: Session) -> Vec<Rule<'_>> {
        let mut drawn = self.rule(weight);
        let mut rules = Vec::new();
        if let Some(affinity) = &self.affinity {
            rules = self.pin(&mut drawn, affinity, session);
        }
        rules.push(drawn);
        if !self.matches.is_empty() {
            rules.iter_mut().for_each(|rule| rule.audience_only = true);
            rules.push(self.rule(Weight::NONE));
        }
        rules
    }

    fn rules_for_all(&self, split: Split) -> Vec<Rule<'_>> {
        let mirror = (split == Split::Mirrored).then_some(self.mirror_weight);
        let rule = || Rule { mirror, ..self.rule(split.weight()) };
        let expiring =
            self.affinity.iter().map(|Affinity { canary_cookie, attributes, .. }| Rule {
                cookie: Some(among_cookies(&format!("{}=[^;]*", regex_literal(canary_cookie)))),
                // A browser drops a cookie only if the domain and path are those that it was set with.
                expiry: Some(format!("{canary_cookie}=; Max-Age=0{attributes}")),
                ..rule()
            });
        expiring.chain([rule()]).collect()
    }

    /// Has each side of `drawn` hand out its cookie, and gives the rules that honour those.
    fn pin(&self, drawn: &mut Rule<'_>, affinity: &Affinity, session: Session) -> Vec<Rule<'_>> {
        let mut rules = Vec::new();
        // The canary's rule is first, so that a client with both cookies never goes back.
        for share in drawn.shares.iter_mut().rev() {
            let (name, age, weight) = if share.backend.service == self.canary.service {
                (Some(&affinity.canary_cookie), affinity.max_age.into(), Weight::ALL)
            } else {
                (affinity.stable_cookie.as_ref(), affinity.stable_max_age, Weight::NONE)
            };
            let Some(cookie) = name.map(|name| affinity.cookie(name, session)) else { continue };
            share.cookie = Some(format!("{cookie}; Max-Age={age}{}", affinity.attributes));
            let cookie = Some(among_cookies(&regex_literal(&cookie)));
            rules.push(Rule { cookie, ..self.rule(weight) });
        }
        rules
    }

    fn rule(&self, canary: Weight) -> Rule<'_> {
        let share = |(backend, weight)| Share { backend, weight, cookie: None };
        let shares = self.shares(canary).into_iter().map(share).collect();
        Rule { audience_only: false, cookie: None, shares, expiry: None, mirror: None }
    }
}

/// Anchored, because some proxies match a whole header and others any part of it.
fn among_cookies(cookie: &str) -> String {
    format!("^(.*; *)?{cookie}(;.*)?$")
}

/// The rules of a live route, some of which may be for other applications.
pub(super) struct LiveRules<'a> {
    rules: Vec<(&'a Value, bool)>,
}

impl<'a> LiveRules<'a> {
    pub fn new(rules: &'a [Value], is_ours: impl Fn(&Value) -> bool) -> Self {
        Self { rules: rules.iter().map(|rule| (rule, is_ours(rule))).collect() }
    }

    /// The application's broadest rule, or null. What others wrote in it goes into every new one.
    pub fn model(&self) -> &'a Value {
        self.rules.iter().rfind(|(_, ours)| *ours).map_or(&Value::Null, |(rule, _)| rule)
    }

    /// The list with `new` in place of the application's rules. If it had none, they go before
    /// the first rule that `takes_all` requests.
    pub fn replaced(&self, new: Vec<Value>, takes_all: impl Fn(&Value) -> bool) -> Vec<Value> {
        let ours = self.rules.iter().rposition(|(_, ours)| *ours);
        let place = ours.or_else(|| self.rules.iter().position(|(rule, _)| takes_all(rule)));
        let (before, after) = self.rules.split_at(place.unwrap_or(self.rules.len()));
        let others = |part: &[(&Value, bool)]| -> Vec<Value> {
            part.iter().filter(|(_, ours)| !ours).map(|(rule, _)| (*rule).clone()).collect()
        };
        [others(before), new, others(after)].concat()
    }
}

/// The live entry whose foreign fields a backend takes: its own, or else that of the other side,
/// since a backend that joins needs the same protocol and headers as the one that is there.
pub(super) fn model_entry<'a>(
    route: &Route,
    backend: &Backend,
    entries: &'a [Value],
    service_of: impl Fn(&'a Value) -> &'a str,
) -> &'a Value {
    let own = entries.iter().find(|entry| service_of(entry) == backend.service);
    own.or_else(|| entries.iter().find(|entry| route.is_served_by(service_of(entry))))
        .unwrap_or(&Value::Null)
}
