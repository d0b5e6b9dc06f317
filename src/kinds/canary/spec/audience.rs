//! Which requests the canary sees: matches, mirroring and session affinity.

use std::time::Duration;

use crate::api::flagger::{Analysis, RequestMatch, SessionAffinity};
use crate::base::values::{weight, whole};
use crate::base::{Refusal, Weight};
use crate::routers::{self, Ability, Affinity, Router};

const AFFINITY: &str = "spec.analysis.sessionAffinity";

#[derive(Clone, Debug)]
pub struct Audience {
    pub matches: Vec<RequestMatch>,
    pub affinity: Option<Affinity>,
    pub mirror_weight: Weight,
}

impl Audience {
    pub(super) fn parse(
        analysis: &Analysis,
        router: &dyn Router,
        interval: Duration,
    ) -> Result<Self, Refusal> {
        let weighted = analysis.iterations.is_none_or(|count| count == 0.0);
        let matching = if weighted { Ability::WeightedMatching } else { Ability::Matching };
        let asked = [
            (
                !analysis.matches.is_empty(),
                matching,
                if weighted { "match with step weights" } else { "match" },
            ),
            (analysis.mirror, Ability::Mirroring, "mirror"),
            (analysis.session_affinity.is_some(), Ability::Affinity, "sessionAffinity"),
        ];
        if let Some((_, ability, field)) =
            asked.iter().find(|(set, ability, _)| *set && !router.can(*ability))
        {
            let problem = format!("cannot be done by the {} provider", router.name());
            let cure =
                format!("remove it, or use one of {}", routers::able_to(*ability).join(", "));
            return Err(Refusal::unsupported(&format!("spec.analysis.{field}"), problem, &cure));
        }
        if analysis.mirror && !analysis.matches.is_empty() && !weighted {
            return Err(Refusal::invalid(
                "spec.analysis.mirror",
                "cannot be combined with A/B testing",
                "remove it or match",
            ));
        }
        if analysis.session_affinity.is_some() && !weighted {
            return Err(Refusal::invalid(
                AFFINITY,
                "needs step weights",
                "remove it, or use stepWeight for iterations",
            ));
        }
        for (index, rule) in analysis.matches.iter().enumerate() {
            check_match(rule, &format!("spec.analysis.match[{index}]"))?;
        }
        let mirror_weight = weight("spec.analysis.mirrorWeight", analysis.mirror_weight)?
            .filter(|weight| *weight > Weight::NONE)
            .unwrap_or(Weight::ALL);
        Ok(Self {
            matches: analysis.matches.clone(),
            affinity: analysis
                .session_affinity
                .as_ref()
                .map(|wire| affinity(wire, interval))
                .transpose()?,
            mirror_weight: if analysis.mirror { mirror_weight } else { Weight::NONE },
        })
    }

    pub fn is_everyone(&self) -> bool {
        self.matches.is_empty() && self.affinity.is_none()
    }
}

fn check_match(rule: &RequestMatch, field: &str) -> Result<(), Refusal> {
    if rule.headers.is_empty() && rule.query_params.is_empty() && rule.source_labels.is_empty() {
        let cure = "give it headers, queryParams or sourceLabels";
        return Err(Refusal::invalid(field, "is empty, so every request would match", cure));
    }
    for (group, tests) in [("headers", &rule.headers), ("queryParams", &rule.query_params)] {
        for (name, test) in tests {
            if [&test.exact, &test.prefix, &test.suffix, &test.regex].into_iter().flatten().count()
                != 1
            {
                let cure = "set exactly one of exact, prefix, suffix and regex";
                return Err(Refusal::invalid(
                    &format!("{field}.{group}.{name}"),
                    "is not one test",
                    cure,
                ));
            }
        }
    }
    Ok(())
}

fn affinity(wire: &SessionAffinity, interval: Duration) -> Result<Affinity, Refusal> {
    let given = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
    let stable_cookie = given(&wire.primary_cookie_name);
    for (field, name) in
        [("cookieName", Some(&wire.cookie_name)), ("primaryCookieName", stable_cookie.as_ref())]
    {
        let is_token = |name: &&String| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        if let Some(name) = name.filter(|name| !is_token(name)) {
            let cure = "use letters, digits, hyphens, underscores and dots";
            return Err(Refusal::invalid(
                &format!("{AFFINITY}.{field}"),
                format!("is {name:?}"),
                cure,
            ));
        }
    }
    if stable_cookie.as_ref() == Some(&wire.cookie_name) {
        let field = format!("{AFFINITY}.primaryCookieName");
        return Err(Refusal::invalid(
            &field,
            "equals cookieName",
            "give the two sides different names",
        ));
    }
    let mut attributes = String::new();
    for (field, name, value) in [
        ("domain", "Domain", &wire.domain),
        ("path", "Path", &wire.path),
        ("sameSite", "SameSite", &wire.same_site),
    ] {
        let Some(value) = given(value) else { continue };
        if !value.chars().all(|c| c.is_ascii_graphic() && c != ';') {
            let cure = "leave out spaces, semicolons and control characters";
            return Err(Refusal::invalid(
                &format!("{AFFINITY}.{field}"),
                format!("is {value:?}"),
                cure,
            ));
        }
        attributes += &format!("; {name}={value}");
    }
    let flags = [
        ("; Secure", wire.secure),
        ("; HttpOnly", wire.http_only),
        ("; Partitioned", wire.partitioned),
    ];
    attributes
        .extend(flags.into_iter().filter(|(_, set)| *set == Some(true)).map(|(flag, _)| flag));
    Ok(Affinity {
        canary_cookie: wire.cookie_name.clone(),
        stable_cookie,
        max_age: whole(&format!("{AFFINITY}.maxAge"), wire.max_age)?
            .filter(|age| *age > 0)
            .unwrap_or(86_400),
        stable_max_age: interval.as_secs().max(1),
        attributes,
        handed_out: Vec::new(),
    })
}
