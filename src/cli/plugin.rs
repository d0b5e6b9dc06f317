//! Command lines as people write them for kubectl.

use std::ffi::OsString;
use std::path::Path;

/// These take upstream's Go-style flags, in which `-ojson` would be one long name.
const OPERATORS: [&str; 3] = ["run", "migrate", "crds"];
/// kubectl's users put these before the subcommand too.
const LEADING: [&str; 4] = ["-n", "--namespace", "--context", "--kubeconfig"];

/// The arguments in the form that clap reads, or if they are the operator's, as they came.
pub fn arguments(
    mut given: Vec<OsString>,
    cli: &clap::Command,
) -> Result<Vec<OsString>, Vec<OsString>> {
    let word = |at: usize| given.get(at).and_then(|word| word.to_str()).unwrap_or_default();
    let mut at = 1;
    while let Some(flag) = LEADING.iter().find(|flag| word(at).starts_with(**flag)) {
        at += if word(at) == *flag { 2 } else { 1 };
    }
    let is_plugin = Path::new(word(0)).file_stem().is_some_and(|name| name == "kubectl-penstock");
    let (is_known, is_operators) =
        (cli.find_subcommand(word(at)).is_some(), OPERATORS.contains(&word(at)));
    // A plugin given nothing but flags must not start an operator.
    if is_operators || !is_known && !is_plugin {
        return Err(given);
    }
    if is_known {
        let inner = cli.find_subcommand(word(at)).and_then(|it| it.find_subcommand(word(at + 1)));
        let words = 1 + usize::from(inner.is_some());
        given[1..at + words].rotate_right(words);
    }
    if is_plugin {
        given[0] = "kubectl penstock".into();
    }
    Ok(given)
}
