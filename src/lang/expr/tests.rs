use serde_json::json;

use super::*;

fn now() -> Time {
    Time::from_unix_millis(1_800_000_000_000)
}

fn holds(condition: &str, result: &Datum, now: Time) -> Result<bool, Error> {
    super::holds(condition, result, now, &Budget::default())
}

fn time(expression: &str, now: Time) -> Result<Time, Error> {
    super::time(expression, now, &Budget::default())
}

fn assert_all(result: &Datum, expected: bool, conditions: &[&str]) {
    for condition in conditions {
        assert_eq!(holds(condition, result, now()), Ok(expected), "{condition}");
    }
}

fn problem(condition: &str, result: &Datum) -> String {
    holds(condition, result, now()).expect_err(condition).to_string()
}

#[test]
fn a_field_that_is_missing_has_no_text() {
    let tests = ["contains", "startsWith", "endsWith", "matches"];
    let conditions = tests.map(|test| format!("result.error {test} 'x'"));
    assert_all(&Datum::from(&json!({})), false, &conditions.each_ref().map(String::as_str));
}

#[test]
fn conditions_on_a_vector() {
    let result = Datum::floats([0.96, 10.0]);
    assert_all(
        &result,
        true,
        &[
            "result[0] >= 0.95",
            "result[-1] == 10 && result[0] < 1",
            "len(result) > 0 ? result[0] < 1 : true",
            "len(result) == 0 || result[0] >= .95",
            "!isNaN(result[0]) and not isInf(result[1])",
            "max(result) == 10 and min(result, 0.5) == 0.5",
            "mean(result) > 5 && median(result) == mean(result) && sum(result) > 10",
            "all(result, # < 1_000) && any(result, {# > 1}) && one(result, # > 1)",
            "10 in result && 11 not in result && result[1] in 9..11",
            "0.9 < result[0] < 1",
            "result | filter(# > 1) | len() == 1",
            "result[1:] == [10] // the second",
        ],
    );
    assert_all(&result, false, &["false", "result == nil", "none(result, # > 1)", "3 > 2 > 2"]);
}

#[test]
fn conditions_on_json() {
    let result = Datum::from(&json!({
        "major": "1", "Status": -1, "ok": true, "average.duration": 5,
        "a": {"c": [{"value": "9950"}]},
        "slos": [{"overall_status": [{"state": "ok"}, {"state": "breached"}]}],
    }));
    assert_all(
        &result,
        true,
        &[
            "result.major == '1' && asInt(result.major) == 1",
            "result.ok && result.Status == -1",
            "result['average.duration'] != 6",
            "all(result.a.c, {asFloat(.value) >= 9900})",
            "any(result.slos, {any(.overall_status, {.state == 'breached'})})",
            "result.absent == nil && (result.absent?.b.c ?? 1) == 1",
            "result.major != 1 && 'ok' in result",
            r#""I am OK" matches `^I \w+` && "ab" not contains "c""#,
        ],
    );
}

#[test]
fn precedence_and_division_are_exprs() {
    let conditions = ["-2 ** 2 == -4", "2 ^ 3 ^ 2 == 512", "1 / 2 == 0.5", "7 - 2 - 1 == 4"];
    assert_all(&Datum::Nil, true, &conditions);
    assert_all(&Datum::Nil, true, &["true || false && false", "1 + 2 * 3 % 4 == 3", "1e-1 < 1"]);
}

#[test]
fn nan_compares_false() {
    let nan = Datum::Float(f64::NAN);
    assert_all(&nan, false, &["result < 1", "result >= 1", "result == result"]);
    assert_all(&nan, true, &["isNaN(result) || result >= 0.95", "result != 0"]);
}

#[test]
fn default_and_is_nil_look_at_the_whole_result() {
    assert_all(&Datum::Nil, true, &["default(result, 0) < 0.05", "isNil(1)", "default(7, 0) == 0"]);
    assert_all(&Datum::Float(2.0), true, &["default(nil, 0) == 2", "!isNil(nil)"]);
}

#[test]
fn errors_say_what_and_where() {
    for (condition, expected) in [
        ("results[0] >= 90.000000", "unknown name results (line 1, column 1)"),
        ("true ||\n  typo", "unknown name typo (line 2, column 3)"),
        ("result[1] > 0", "index 1 is out of range for a list of 1 (line 1, column 7)"),
        ("result > 0", "cannot take a list and a number (line 1, column 8)"),
        ("result != 0", "cannot take a list and a number"),
        ("result[0] != '0'", "cannot take a number and a string"),
        ("result[0]", "it gives a number, not a boolean"),
        ("result[0] >", "expected a value, found the end (line 1, column 12)"),
        ("isNaN(result)", "isNaN cannot take what it was given: a list"),
        ("asInt('x') > 0", "asInt cannot take"),
        ("asInt(0 / 0) < 1", "asInt cannot take"),
        ("toBase64('a') == ''", "toBase64 is unknown or not built"),
        ("# > 1", "expected a value, found #"),
        ("1 % 0 == 0", "this operator cannot take"),
    ] {
        let found = problem(condition, &Datum::floats([1.0]));
        assert!(found.contains(expected), "{condition}: {found}");
    }
}

#[test]
fn times() {
    let earlier = Time::from_unix_millis(1_799_999_700_000);
    assert_eq!(time(r#"now() - duration("5m")"#, now()), Ok(earlier));
    assert_eq!(time("date('2023-08-14')", now()).ok(), Time::parse("2023-08-14T00:00:00Z"));
    assert!(time("5", now()).is_err());
}

#[test]
fn length_depth_and_work_are_bounded() {
    assert!(problem(&" ".repeat(LONGEST + 1), &Datum::Nil).contains("longer than"));
    for unit in ["(", "[", "!", "-", "1+", "2**", "abs(", "true?1:", "result[", "all([],"] {
        let found = problem(&format!("{}1", unit.repeat(1000)), &Datum::Nil);
        assert!(found.contains("nested more than"), "{unit}: {found}");
    }
    for costly in [
        "len(0..9223372036854775807) > 0",
        "all(result, all(result, all(result, true)))",
        "string(map(result, result)) != ''",
        "string(map(1..700, map(1..700, 1e300))) != ''",
    ] {
        assert!(problem(costly, &Datum::floats([0.0; 2000])).contains("it takes too"), "{costly}");
    }
}

/// Xorshift, so that a failure can be repeated.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 % bound as u64) as usize
    }

    /// A sum with no more brackets than it needs, its value, and how tightly it binds.
    fn sum(&mut self, depth: usize) -> (String, i64, u8) {
        if depth == 0 || self.below(4) == 0 {
            let number = self.below(19) as i64 - 9;
            return (number.to_string(), number, 2);
        }
        let ((left, a, left_binds), (right, b, right_binds)) =
            (self.sum(depth - 1), self.sum(depth - 1));
        let (sign, value, binds) =
            [("+", a.wrapping_add(b), 0), ("-", a.wrapping_sub(b), 0), ("*", a.wrapping_mul(b), 1)]
                [self.below(3)];
        let left = if left_binds < binds { format!("({left})") } else { left };
        let right = if right_binds <= binds { format!("({right})") } else { right };
        (format!("{left}{sign}{right}"), value, binds)
    }
}

#[test]
fn any_sum_has_the_value_of_its_tree() {
    let mut random = Random(1);
    for _ in 0..2000 {
        let (text, value, _) = random.sum(5);
        assert_eq!(
            evaluate(&text, &Datum::Nil, now(), &Budget::default()),
            Ok(Datum::Int(value)),
            "{text}"
        );
    }
}

#[test]
fn any_text_gives_a_verdict_that_not_reverses_or_an_error_within_it() {
    let pieces: Vec<&str> =
        r#"result result 0 1 -1 1.5 9223372036854775807 true nil 'é' " \ é ( ) [ ]
        { } # . .. ?. ?? ? : , | ! not in == < + - * / % ** && || len( max( all( median( [0] e"#
            .split_whitespace()
            .collect();
    let (mut random, result, mut verdicts) = (Random(2), Datum::floats([1.0, f64::NAN]), 0);
    for _ in 0..50_000 {
        let text: String =
            (0..=random.below(6)).map(|_| pieces[random.below(pieces.len())]).collect();
        match holds(&text, &result, now()) {
            Ok(truth) => {
                verdicts += 1;
                assert_eq!(holds(&format!("!({text}\n)"), &result, now()), Ok(!truth), "{text}");
            }
            Err(error) => assert!(error.at.column <= text.chars().count() + 1, "{text}: {error}"),
        }
    }
    assert!(verdicts > 100, "{verdicts}");
}
