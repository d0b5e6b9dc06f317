//! Feeds every parser of ours with mangled samples. None may panic, or give back more than its limit.

#[path = "../../tests/suite/faults/dice.rs"]
mod dice;

use std::panic::catch_unwind;

use serde_json::json;

use self::dice::Dice;
use super::{JsonPath, expr, tags, template};
use crate::base::time::parse_duration;
use crate::base::{Budget, Datum, Labels, Time, quantity};
use crate::http::Endpoint;
use crate::object::{Object, PodTemplate, Selector, argo_hash};

const ODD: [&str; 22] = [
    "",
    " ",
    "\n",
    "\0",
    "é",
    "𝄞",
    "\\",
    "\"",
    "'",
    "`",
    "-",
    ".",
    "(",
    "[",
    "{",
    "0",
    "1e999",
    "0x",
    "9223372036854775807",
    "-9223372036854775808",
    "99999999999999999999999999999999999999999",
    "0.0000000000000000000001",
];

struct Parser {
    samples: &'static [&'static str],
    /// Says whether the text was taken.
    parse: fn(&str) -> bool,
}

const PARSERS: [Parser; 9] = [
    Parser {
        samples: &[
            "result[0] >= 0.95 && len(result) > 0 || isNaN(result[-1])",
            "all(result, {# < 5}) and not any(result[1:2], # % 2 == 0) ? true : 1 in 1..3",
            "default(asFloat('1.5'), 0) * 2 ** 3 / -asInt(\"7\") != nil ?? {a: [1]}?.a[0]",
            "'abc' + \"d\\n\" matches '^a.*$' || 'a' contains 'b' || sum(map(filter(result, # > 0), # - 1)) > max(1, 2)",
            "now() - duration('1h') + duration('-30m') < date('2026-01-02T03:04:05Z')",
        ],
        parse: |text| {
            let now = Time::from_unix_millis(1_800_000_000_000);
            expr::time(text, now, &Budget::default()).is_ok()
                | expr::holds(text, &Datum::floats([1.0, f64::NAN, -3.5]), now, &Budget::default())
                    .is_ok()
        },
    },
    Parser {
        samples: &[
            r#"sum(rate(a{pod=~"{{ name }}-.*", b='{{ variables.x }}'}[{{- interval -}}])) # {{/* c */}}"#,
            r#"{{ if eq name "a" }}{{ printf "%s-%q" name (name) }}{{ else if not (variables.x) }}{{ index variables "x" | print }}{{ end }}"#,
        ],
        parse: |text| {
            let variables = Labels::from([("x".to_owned(), "a\"b".repeat(500))]);
            let scope = template::Scope {
                values: &[("name", "shop"), ("interval", "1m")],
                variables: &variables,
                is_shared: text.len().is_multiple_of(2),
                budget: &Budget::default(),
            };
            template::render(text, &scope).inspect(|query| assert!(query.len() <= 1 << 17)).is_ok()
        },
    },
    Parser {
        samples: &["{$.a.b[0]}", "{.a['b'][*].c}", "{$.a.b[-1]}", "{$..c}", "{.a.b[?(@.c==1)].c}"],
        parse: |text| {
            let document = Datum::from(&json!({"a": {"b": [{"c": 1}, [2], null]}}));
            JsonPath::parse(text).map(|path| _ = path.first(&document, &Budget::default())).is_ok()
        },
    },
    Parser {
        samples: &["a {{ args.x }} b {{args.x}}"],
        parse: |text| {
            let value = "v".repeat(5000);
            tags::fill(text, "field", |_| Some(&value), "cure", &Budget::default())
                .inspect(|filled| assert!(filled.len() <= 3 << 20))
                .is_ok()
        },
    },
    Parser {
        samples: &["a=b,c!=d,e in (f, g),!h,i notin (j),k"],
        parse: |text| {
            Selector::from_text(text).map(|selector| selector.matches(&Labels::new())).is_ok()
        },
    },
    Parser {
        samples: &["1.5Gi", "100m", "12e3", "+0.001E-2", "8Ei"],
        parse: |text| {
            quantity::as_go_writes(text).is_some()
                | quantity::by_amount(text).is_some()
                | quantity::billionths(text).is_some()
        },
    },
    Parser { samples: &["1h30m", "0.5s", "500ms"], parse: |text| parse_duration(text).is_ok() },
    Parser {
        samples: &["https://user:pass@host.test:9090/a/b?token=c#d", "http://[::1]/"],
        parse: |text| {
            Endpoint::parse(text)
                .map(|endpoint| (endpoint.below("x"), endpoint.redact(text)))
                .is_ok()
        },
    },
    Parser {
        samples: &[
            r#"{"metadata":{"name":"a"},"spec":{"containers":[{"image":"a:1","resources":{"limits":{"cpu":0.1,"memory":"1Gi"}},"ports":[{"containerPort":80}]}],"volumes":[{"image":{}}]}}"#,
        ],
        parse: |text| {
            let template = PodTemplate(Object::parse(text).json().clone());
            let _ = (template.meaning(), argo_hash::pod_template(&template, None));
            template.0.is_object()
        },
    },
];

fn mangled(samples: &[&str], dice: &mut Dice) -> String {
    let mut text: Vec<char> = dice.pick(samples).chars().collect();
    for _ in 0..=dice.below(4) {
        let from = dice.below(text.len() + 1);
        let to = (from + dice.below(6)).min(text.len());
        let other: Vec<char> = dice.pick(samples).chars().collect();
        let piece: Vec<char> = match dice.below(20) {
            0 => text[from..to].repeat(dice.pick(&[50, 150, 2000])),
            1..10 => dice.pick(&ODD).chars().collect(),
            _ => other[dice.below(other.len())..].iter().copied().take(dice.below(20)).collect(),
        };
        text.splice(from..to, piece);
    }
    text.into_iter().collect()
}

fn fuzz(cases: u64) {
    for Parser { samples, parse } in PARSERS {
        let mut taken = 0;
        for seed in 0..cases {
            let text = mangled(samples, &mut Dice(seed));
            let outcome = catch_unwind(|| parse(&text));
            assert!(outcome.is_ok(), "on {text:?}");
            taken += u64::from(outcome.unwrap_or_default());
        }
        assert!(
            0 < taken && taken < cases,
            "{taken} like {} were taken, so one path is untried",
            samples[0]
        );
    }
}

#[test]
fn parsers_survive_mangled_text() {
    fuzz(3000);
}

#[test]
#[ignore = "a campaign"]
fn parsers_survive_a_million_texts_each() {
    fuzz(1_000_000);
}
