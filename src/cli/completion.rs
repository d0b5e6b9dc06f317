//! Shell completion. The script hands each command line back to this program.

use std::env;
use std::ffi::OsStr;
use std::process::ExitCode;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use clap_complete::env::Shells;
use clap_complete::{CompleteEnv, CompletionCandidate, Shell};

use super::{Exit, screen};
use crate::kinds::{Release, is_name};
use crate::object::Kind;
use crate::runtime::{Connection, Console};

const VARIABLE: &str = "PENSTOCK_COMPLETE";
/// For the whole answer, a credential plugin included.
const PATIENCE: Duration = Duration::from_secs(2);
static NAMESPACE: Kind = Kind::new("v1", "Namespace", "namespaces").cluster_scoped();

pub fn print_script(shell: Shell) -> Exit {
    let (shells, mut script) = (Shells::builtins(), Vec::new());
    let shell = shells.completer(&shell.to_string()).ok_or("that shell has no completion")?;
    shell.write_registration(VARIABLE, "penstock", "penstock", "penstock", &mut script)?;
    screen::print(&String::from_utf8_lossy(&script))?;
    Ok(ExitCode::SUCCESS)
}

/// Whether it was the script that started this process. An error would land in the user's line.
pub fn answer(cli: fn() -> clap::Command) -> bool {
    let completion = CompleteEnv::with_factory(cli).var(VARIABLE);
    completion.try_complete(env::args_os(), env::current_dir().ok().as_deref()).unwrap_or(true)
}

/// For `KIND/NAME`, in the spelling of the kind that has been typed.
pub fn releases(typed: &OsStr) -> Vec<CompletionCandidate> {
    let typed = typed.to_string_lossy();
    let kinds = match typed.split_once('/') {
        Some((kind, _)) => {
            Release::named(kind).map(|it| (it.kind, format!("{kind}/"))).into_iter().collect()
        }
        None => (Release::all().filter(|it| it.name.starts_with(&*typed)))
            .map(|it| (it.kind, format!("{}/", it.name)))
            .collect(),
    };
    candidates(kinds, &typed)
}

/// For the word after that: a name, if the kind stands alone.
pub fn names(typed: &OsStr) -> Vec<CompletionCandidate> {
    let Line { words, .. } = Line::typed();
    let mut others = words.iter().filter(|word| typed != word.as_str());
    match others.clone().find_map(|word| Release::named(word)) {
        Some(release) => candidates(vec![(release.kind, String::new())], &typed.to_string_lossy()),
        None if others.any(|word| word.contains('/')) => Vec::new(),
        // Bash splits `--context=prod`, and clap then takes `prod` for the first word.
        None => releases(typed),
    }
}

pub fn namespaces(typed: &OsStr) -> Vec<CompletionCandidate> {
    candidates(vec![(&NAMESPACE, String::new())], &typed.to_string_lossy())
}

/// The names of each kind behind its prefix, as far as they arrive in time.
fn candidates(kinds: Vec<(&'static Kind, String)>, typed: &str) -> Vec<CompletionCandidate> {
    if kinds.is_empty() {
        return Vec::new();
    }
    let (end, (sender, found)) = (Instant::now() + PATIENCE, mpsc::channel());
    let _ = thread::Builder::new().spawn(move || {
        let Line { namespace, context, kubeconfig, .. } = Line::typed();
        // The shell has not expanded the line.
        let kubeconfig = kubeconfig.map(|path| match (path.strip_prefix("~/"), env::home_dir()) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => path.into(),
        });
        let connection = Connection { kubeconfig, context, server: None };
        let Ok(console) = Console::open_silently(connection, namespace) else { return };
        for (kind, prefix) in kinds {
            for name in console.names(kind).into_iter().flatten().filter(|it| is_name(it)) {
                let _ = sender.send(format!("{prefix}{name}"));
            }
        }
    });
    let next = || found.recv_timeout(end.saturating_duration_since(Instant::now())).ok();
    let matching = std::iter::from_fn(next).filter(|name| name.starts_with(typed));
    matching.map(CompletionCandidate::new).collect()
}

/// What the rest of the command line says. clap tells a completer of its own word only.
#[derive(Default)]
struct Line {
    namespace: Option<String>,
    context: Option<String>,
    kubeconfig: Option<String>,
    /// Those that belong to none of these flags.
    words: Vec<String>,
}

impl Line {
    fn typed() -> Self {
        let all = env::args_os().map(|word| word.to_string_lossy().into_owned());
        let mut words = all.skip_while(|word| word != "--").skip(2).filter(|word| word != "=");
        let mut line = Self::default();
        while let Some(word) = words.next() {
            let (flag, value) = match (word.split_once('='), word.strip_prefix("-n")) {
                (Some((flag, value)), _) => (flag, Some(value)),
                (None, Some(value)) if !value.is_empty() => ("-n", Some(value)),
                _ => (word.as_str(), None),
            };
            let field = match flag {
                "-n" | "--namespace" => &mut line.namespace,
                "--context" => &mut line.context,
                "--kubeconfig" => &mut line.kubeconfig,
                _ => {
                    line.words.push(word);
                    continue;
                }
            };
            *field = value.map(str::to_owned).or_else(|| words.next());
        }
        line
    }
}
