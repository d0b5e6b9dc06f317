//! Sending each recipient the oldest message that it has yet to get, and noting what came of that.

use std::time::Duration;

use serde_json::{Value, json};

use super::Notifying;
use super::record::{Address, Letter, News, Record};
use super::settings::Settings;
use super::variables::Variables;
use crate::analysis::resolve::Resolver;
use crate::base::values::LONGEST_COSTLY_LIST;
use crate::base::{Refusal, text};
use crate::engine::{Answer, Ask, Pass, Probe};
use crate::http::{Alert, Delivery, Post};
use crate::lang::message::Scope;
use crate::notifiers::{Notice, Options, Recipient, ServiceType, Template};
use crate::object::{Obstacle, Severity};

/// Between attempts at a service that is down.
const RETRY: Duration = Duration::from_secs(60);
const GIVE_UP_AFTER: Duration = Duration::from_secs(24 * 3600);
/// A stock message that is later than this says when it happened.
const LATE: Duration = Duration::from_secs(120);

/// An address with its credentials.
enum Channel<'a> {
    Provider(Recipient),
    Service { settings: &'a Settings, key: &'a str, kind: &'static ServiceType, options: Options },
}

impl Notifying<'_> {
    /// Gives what keeps recipients from being told.
    pub(super) fn deliver(
        &self,
        record: &mut Record,
        status: &Value,
        pass: &mut Pass<'_>,
    ) -> Result<Vec<Refusal>, Obstacle> {
        let addresses = self.audience.addresses();
        let names: Vec<String> = addresses.iter().map(ToString::to_string).collect();
        record.failures.retain(|to, _| names.contains(to));
        for news in &mut record.pending {
            // A recipient may be missing only while its settings are, or have a mistake.
            let may_return = |to: &Address| {
                !self.audience.faults.is_empty()
                    || matches!(to, Address::Service { .. }) && self.settings_of(to).is_none()
            };
            let end = news.at + GIVE_UP_AFTER;
            news.letters.retain(|it| {
                addresses.contains(&it.to) || may_return(&it.to) && !pass.reached(end)
            });
        }
        let (variables, faults) = (Variables::new(self, status), self.faults()?);
        for to in addresses.into_iter().take(LONGEST_COSTLY_LIST) {
            let is_due = |news: &News| news.letters.iter().any(|letter| letter.to == *to);
            if !record.pending.iter().any(is_due) {
                continue;
            }
            let channel = Obstacle::once_loaded(self.channel(to))?;
            while let Some(at) = record.pending.iter().position(is_due) {
                let delivery = self.attempt(&channel, to, record, at, &variables, pass)?;
                if !record.settle(at, to, delivery, channel.is_ok()) {
                    break;
                }
            }
        }
        record.pending.retain(|news| !news.letters.is_empty());
        Ok(faults)
    }

    /// What is wrong with the subscriptions and their services, whether or not a message is due.
    pub(super) fn faults(&self) -> Result<Vec<Refusal>, Obstacle> {
        let (mut faults, addresses) = (self.audience.faults.clone(), self.audience.addresses());
        if addresses.len() > LONGEST_COSTLY_LIST {
            faults.push(Refusal::invalid(
                "metadata.annotations",
                "lead to over 100 recipients",
                "name fewer",
            ));
        }
        for to in addresses.into_iter().take(LONGEST_COSTLY_LIST) {
            faults.extend(Obstacle::once_loaded(self.channel(to))?.err());
        }
        for subscription in &self.audience.subscriptions {
            let Some(settings) = self.settings_of(&subscription.to) else { continue };
            let field = format!("data.trigger.{}", subscription.trigger);
            let parsed = subscription
                .conditions
                .iter()
                .try_for_each(|it| it.parse(&field, &self.budget).map(drop));
            faults.extend(parsed.err().map(|refusal| refusal.within(&settings.key)));
        }
        Ok(faults)
    }

    pub(super) fn settings_of(&self, to: &Address) -> Option<&Settings> {
        let Address::Service { namespace, .. } = to else { return None };
        self.audience.settings.iter().find(|it| it.key.namespace == *namespace)
    }

    /// One that has all that the stock message needs.
    fn channel(&self, to: &Address) -> Result<Channel<'_>, Obstacle> {
        let channel = match to {
            Address::Service { namespace, service, .. } => self.service(to, namespace, service)?,
            _ => Channel::Provider(self.recipient(to)?),
        };
        let alert = &Alert::new(Severity::Info, "", "");
        let blank = Notice {
            alert,
            facts: &Value::Null,
            id: "",
            service: "",
            recipient: "",
            threads: &[],
            template: None,
        };
        channel.post(to, blank).map(|_| channel).map_err(Obstacle::from)
    }

    fn recipient(&self, to: &Address) -> Result<Recipient, Obstacle> {
        let rule = self
            .audience
            .alerts
            .iter()
            .find(|(it, ..)| it == to)
            .and_then(|(.., rule)| rule.as_ref());
        let resolver = Resolver {
            cluster: self.cluster,
            namespace: self.subject.owner.namespace(),
            budget: &self.budget,
        };
        match (rule, self.subject.fallback) {
            (Some(rule), _) => rule.recipient(&resolver, &self.settings.home),
            (None, Some(fallback)) => Ok(fallback.clone()),
            (None, None) => {
                Err(Refusal::missing("", format!("{to} is gone"), "set it again").into())
            }
        }
    }

    fn service(&self, to: &Address, namespace: &str, name: &str) -> Result<Channel<'_>, Obstacle> {
        let asked = self.audience.subscriptions.iter().find(|it| it.to == *to);
        let field = asked.map_or("", |it| &it.field);
        let Some(settings) = self.settings_of(to) else {
            let cure =
                "create it, or give the operator its namespace with --notifications-namespace";
            let absence =
                || Refusal::leads_to_absent(field, "needs", &Settings::key(namespace), cure);
            return Err(self.audience.lack.clone().unwrap_or_else(absence).into());
        };
        let key = settings.service_key(name).ok_or_else(|| {
            let cure = format!("add service.TYPE.{name} to {}", settings.key);
            Refusal::missing(
                field,
                format!("names the service {name:?}, which is not set up"),
                &cure,
            )
        })?;
        let secret = settings.secret(self.cluster, &self.budget)?;
        let (kind, options) = settings.service(key, secret.as_ref(), &self.budget)?;
        Ok(Channel::Service { settings, key, kind, options })
    }

    /// What has come of the first letter to `to` in the news at `at`, if anything has yet.
    fn attempt(
        &self,
        channel: &Result<Channel<'_>, Refusal>,
        to: &Address,
        record: &Record,
        at: usize,
        variables: &Variables<'_>,
        pass: &mut Pass<'_>,
    ) -> Result<Option<Delivery>, Obstacle> {
        let Some(news) = record.pending.get(at) else { return Ok(None) };
        let Some(letter) = news.letters.iter().find(|it| it.to == *to) else { return Ok(None) };
        if pass.reached(news.at + GIVE_UP_AFTER) {
            return Ok(Some(Delivery::Refused(
                "a message was dropped after a day of trying".to_owned(),
            )));
        }
        let channel = match channel {
            Ok(channel) => channel,
            Err(refusal) => return Ok(Some(Delivery::Delayed(refusal.to_string(), None))),
        };
        let id = text::digest(&format!(
            "{} {} {} {letter:?}",
            self.subject.owner.uid(),
            news.number,
            news.at
        ));
        let post = match Obstacle::once_loaded(
            self.post(channel, letter, news, record, &id, variables, pass),
        )? {
            Ok(post) => post,
            // The budget is spent on other recipients, whose answers start another pass.
            Err(_)
                if self.budget.check().is_err()
                    && pass.asks.iter().any(|it| !matches!(it.probe, Probe::Restarts(_))) =>
            {
                return Ok(None);
            }
            Err(refusal) => return Ok(Some(Delivery::Refused(refusal.to_string()))),
        };
        match pass.ask(Ask { id, probe: Probe::Post(post), repeat: Some(RETRY) }) {
            Some(Answer::Posted(delivery @ Delivery::Delayed(..))) => Ok(Some(delivery.clone())),
            Some(Answer::Posted(last)) => {
                pass.asks.pop();
                Ok(Some(last.clone()))
            }
            _ => Ok(None),
        }
    }

    #[expect(clippy::too_many_arguments, reason = "a message draws on all of these")]
    fn post(
        &self,
        channel: &Channel<'_>,
        letter: &Letter,
        news: &News,
        record: &Record,
        id: &str,
        variables: &Variables<'_>,
        pass: &Pass<'_>,
    ) -> Result<Post, Obstacle> {
        let fields = match channel {
            Channel::Service { settings, .. } => {
                settings.template(&letter.templates, &self.budget)?
            }
            Channel::Provider(_) => None,
        };
        let data =
            fields.as_ref().map(|it| variables.for_template(&letter.to, it, news)).transpose()?;
        let template = fields.as_ref().zip(data.as_ref()).zip(letter.templates.last());
        let template = template.map(|((fields, data), name)| Template {
            name,
            fields,
            scope: Scope { data, now: news.facts.time, budget: &self.budget },
        });
        let notice = Notice {
            alert: &news.facts.alert(pass.now.since(news.at) > LATE),
            facts: &json!(news.facts),
            id,
            service: "",
            recipient: "",
            threads: &record.threads_of(&letter.to, &news.facts.revision),
            template,
        };
        Ok(channel.post(&letter.to, notice)?)
    }
}

impl Channel<'_> {
    fn post(&self, to: &Address, notice: Notice<'_>) -> Result<Post, Refusal> {
        match (self, to) {
            (
                Self::Service { settings, key, kind, options },
                Address::Service { service, recipient, .. },
            ) => {
                let post = (kind.post)(options, &Notice { service, recipient, ..notice });
                post.map_err(|refusal| refusal.under(&format!("data.{key}")).within(&settings.key))
            }
            (Self::Provider(recipient), _) => {
                recipient.post(&notice).map_err(|it| it.under(&to.to_string()))
            }
            (Self::Service { .. }, _) => {
                Err(Refusal::invalid("", format!("{to} is no service"), "correct it"))
            }
        }
    }
}

impl Record {
    /// Says whether the letter is done with, so that the next can go.
    fn settle(
        &mut self,
        at: usize,
        to: &Address,
        delivery: Option<Delivery>,
        is_set_up: bool,
    ) -> bool {
        let (Some(delivery), Some(news), name) =
            (delivery, self.pending.get_mut(at), to.to_string())
        else {
            return false;
        };
        // A test with no recipient has the number of the news before it.
        let test = self
            .test
            .as_mut()
            .filter(|it| it.number == news.number && it.recipients.contains(&name));
        // Whoever asked for a test is waiting for its result, and will ask again.
        let is_over = test.is_some() || !matches!(delivery, Delivery::Delayed(..));
        if let Some(place) = news.letters.iter().position(|it| it.to == *to).filter(|_| is_over) {
            news.letters.remove(place);
        }
        let failure = match &delivery {
            Delivery::Done(_) => "",
            Delivery::Refused(why) | Delivery::Delayed(why, _) => why,
        };
        test.map(|test| test.results.insert(name.clone(), failure.to_owned()));
        let revision = news.facts.revision.clone();
        match delivery {
            Delivery::Done(thread) => {
                self.failures.remove(&name);
                thread.into_iter().for_each(|thread| self.note_thread(to, &revision, thread));
            }
            Delivery::Refused(why) => _ = self.failures.insert(name, why),
            // The words may differ on every attempt, and each change would be a write.
            Delivery::Delayed(why, _) if is_set_up => _ = self.failures.entry(name).or_insert(why),
            // The fault in the settings shows by itself, and goes as soon as it is mended.
            Delivery::Delayed(..) => {}
        }
        is_over
    }
}
