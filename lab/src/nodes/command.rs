//! The little of a command line that a simulated container acts on. Nothing is ever run.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Exits { after: Duration, code: u8 },
    NeverEnds,
}

/// Follows a command or `sh -c` script that is made only of `sleep`, `exit`, `true`, `false` and
/// `echo`, joined by `;`, `&&` or line breaks.
pub fn outcome(argv: &[String]) -> Option<Outcome> {
    let (program, arguments) = argv.split_first()?;
    let script = match file_name(program) {
        "sh" | "bash" => arguments.iter().find(|it| !it.starts_with('-'))?.clone(),
        _ => argv.join(" "),
    };
    let (mut after, mut code) = (Duration::ZERO, 0);
    for list in script.split([';', '\n']).filter(|it| !it.trim().is_empty()) {
        for command in list.split("&&") {
            let mut words = command.split_whitespace();
            code = match (file_name(words.next()?), words.next()) {
                ("sleep", Some("infinity")) => return Some(Outcome::NeverEnds),
                ("sleep", Some(time)) => {
                    after = after.checked_add(duration(time)?)?;
                    0
                }
                ("exit", code) => {
                    return Some(Outcome::Exits { after, code: code.unwrap_or("0").parse().ok()? });
                }
                ("true" | "echo", _) => 0,
                ("false", _) => 1,
                _ => return None,
            };
            if code != 0 {
                break;
            }
        }
    }
    Some(Outcome::Exits { after, code })
}

/// The first `sleep` of a hook, whatever else it does.
pub fn first_sleep(argv: &[String]) -> Option<Duration> {
    let line = argv.join(" ");
    let mut words = line.split([' ', ';', '&', '\n']).filter(|word| !word.is_empty());
    words.find(|word| file_name(word) == "sleep")?;
    duration(words.next()?)
}

fn file_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or_default()
}

fn duration(text: &str) -> Option<Duration> {
    let units = [('s', 1.0), ('m', 60.0), ('h', 3600.0), ('d', 86400.0)];
    let with_unit = units.iter().find_map(|&(unit, by)| Some((text.strip_suffix(unit)?, by)));
    let (number, by) = with_unit.unwrap_or((text, 1.0));
    // Capped, so that it can be added to an `Instant`.
    Duration::try_from_secs_f64((number.parse::<f64>().ok()? * by).min(1e9)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(argv: &[&str]) -> Option<Outcome> {
        outcome(&argv.iter().map(ToString::to_string).collect::<Vec<_>>())
    }

    fn exits(seconds: u64, code: u8) -> Option<Outcome> {
        Some(Outcome::Exits { after: Duration::from_secs(seconds), code })
    }

    #[test]
    fn sleeps_add_up_until_an_exit() {
        assert_eq!(of(&["/bin/sleep", "2m"]), exits(120, 0));
        assert_eq!(of(&["sh", "-c", "-x", "sleep 1 && sleep 2s; exit 3; sleep 9"]), exits(3, 3));
        assert_eq!(of(&["sh", "-c", "false && sleep 5"]), exits(0, 1));
        assert_eq!(of(&["sleep", "infinity"]), Some(Outcome::NeverEnds));
    }

    #[test]
    fn any_other_program_leaves_it_to_the_image() {
        assert_eq!(of(&[]), None);
        assert_eq!(of(&["sh", "-c", "sleep 1; ./serve"]), None);
    }
}
