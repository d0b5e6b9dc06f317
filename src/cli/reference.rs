//! Holds `docs/reference/flags.md` to the flags. With `PENSTOCK_RECORD=1` the test writes it.

use std::fmt::Write;

use clap::{Arg, Command, CommandFactory};

use super::Cli;

const HEAD: &str = "# Flags

Generated from the code by `PENSTOCK_RECORD=1 cargo test --lib cli::reference`. `penstock run` also takes [upstream's flags](../how-to/migrating.md).
";

fn row(flag: &Arg) -> String {
    let value = flag.get_value_names().filter(|_| flag.get_action().takes_values());
    let value = value.map(|names| format!(" {}", names[0])).unwrap_or_default();
    let short = flag.get_short().map(|short| format!("-{short}, ")).unwrap_or_default();
    let name = flag.get_long().map(|long| format!("--{long}")).unwrap_or_default();
    let default = flag.get_default_values().iter().map(|it| it.to_string_lossy());
    let default: Vec<_> = default.filter(|it| !it.is_empty()).map(|it| format!("`{it}`")).collect();
    let help = flag.get_help().map(ToString::to_string).unwrap_or_default();
    let variable = flag.get_env().map(|it| format!(" [or {}]", it.display())).unwrap_or_default();
    let usage = format!("{short}{name}{value}");
    format!(
        "| `{}` | {} | {}{variable} |\n",
        usage.trim(),
        default.join(" "),
        help.replace('|', "\\|")
    )
}

fn table(command: &Command) -> String {
    let shown = command.get_arguments().filter(|it| !it.is_hide_set());
    shown.filter(|it| !["help", "version"].contains(&it.get_id().as_str())).map(row).collect()
}

/// The commands that do something, each with its whole name.
fn leaves(parent: &Command) -> Vec<(String, &Command)> {
    let mut all = Vec::new();
    for command in parent.get_subcommands().filter(|it| it.get_name() != "help") {
        let name = command.get_name();
        all.extend((!command.has_subcommands()).then(|| (name.to_owned(), command)));
        all.extend(leaves(command).into_iter().map(|(rest, it)| (format!("{name} {rest}"), it)));
    }
    all
}

fn page() -> String {
    let mut cli = Cli::command();
    cli.build();
    // Commands with the same flags share a table.
    let mut tables: Vec<(Vec<String>, String)> = Vec::new();
    for (name, command) in leaves(&cli) {
        let (name, table) = (format!("`{name}`"), table(command));
        match tables.iter_mut().find(|(_, known)| *known == table) {
            Some((names, _)) => names.push(name),
            None => tables.push((vec![name], table)),
        }
    }
    let mut page = HEAD.to_owned();
    for (names, table) in tables {
        let names = names.join(", ");
        write!(page, "\n## {names}\n\n| Flag | Default | Meaning |\n|---|---|---|\n{table}")
            .unwrap();
    }
    page
}

#[test]
fn the_page_is_up_to_date() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/reference/flags.md");
    if std::env::var_os("PENSTOCK_RECORD").is_some() {
        std::fs::write(path, page()).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == page(), "run this with PENSTOCK_RECORD=1");
}
