//! Standard output: text for people, with colour only on a terminal, or JSON for programs.

use std::env;
use std::io::{self, IsTerminal, Write};

use clap::Args;
use serde::Serialize;
use serde_json::json;

#[derive(Args)]
pub struct OutputFlag {
    /// Print JSON in place of text
    #[arg(long, short, value_name = "FORMAT", value_parser = ["json"])]
    output: Option<String>,
}

pub struct Screen {
    pub is_json: bool,
    pub is_terminal: bool,
    has_colour: bool,
}

#[derive(Clone, Copy)]
pub enum Tone {
    Plain,
    Strong = 1,
    Faint = 2,
    Bad = 31,
    Good = 32,
    Busy = 33,
}

/// A piece of a line.
#[derive(Clone)]
pub struct Span(pub Tone, pub String);

impl<T: Into<String>> From<T> for Span {
    fn from(text: T) -> Self {
        Self(Tone::Plain, text.into())
    }
}

impl Tone {
    pub fn on(self, text: impl Into<String>) -> Span {
        Span(self, text.into())
    }
}

/// A table's row: cells, each made of spans.
pub type Row = Vec<Vec<Span>>;

impl OutputFlag {
    pub fn screen(&self) -> Screen {
        Screen::new(self.output.is_some())
    }
}

impl Screen {
    pub fn new(is_json: bool) -> Self {
        let is_terminal =
            io::stdout().is_terminal() && env::var("TERM").is_ok_and(|term| term != "dumb");
        let is_unwanted = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        Self { is_json, is_terminal, has_colour: is_terminal && !is_unwanted }
    }

    /// Text from a cluster or a file must not be able to steer the terminal.
    pub fn line(&self, spans: &[Span]) -> String {
        let paint = |Span(tone, text): &Span| {
            let text = text.replace(char::is_control, " ");
            match tone {
                Tone::Plain => text,
                _ if !self.has_colour => text,
                _ => format!("\x1b[{}m{text}\x1b[0m", *tone as u8),
            }
        };
        spans.iter().map(paint).collect::<String>() + "\n"
    }

    pub fn lines(&self, lines: &[String]) -> String {
        lines.iter().map(|line| self.line(&[line.into()])).collect()
    }

    /// A row's last cell takes no part in the alignment, so it may be of any length.
    pub fn table(&self, rows: &[Row]) -> String {
        self.more_rows(rows, &mut Vec::new())
    }

    /// Goes on with a table whose columns have these `widths`, which only grow.
    pub fn more_rows(&self, rows: &[Row], widths: &mut Vec<usize>) -> String {
        let width =
            |cell: &Vec<Span>| cell.iter().map(|span| span.1.chars().count()).sum::<usize>();
        let widest = |column: usize| {
            rows.iter()
                .filter(|row| column + 1 < row.len())
                .map(|row| width(&row[column]))
                .max()
                .unwrap_or(0)
        };
        widths.resize(rows.iter().map(Vec::len).fold(widths.len(), usize::max), 0);
        widths.iter_mut().enumerate().for_each(|(column, it)| *it = widest(column).max(*it));
        let line = |row: &Row| {
            let padded = row.iter().zip(widths.iter()).flat_map(|(cell, widest)| {
                let gap = " ".repeat(widest.saturating_sub(width(cell)) + 2);
                cell.iter().cloned().chain([gap.into()])
            });
            self.line(&padded.collect::<Vec<_>>()).trim_end().to_owned() + "\n"
        };
        rows.iter().map(line).collect()
    }
}

pub fn print(text: &str) -> io::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_bytes()).and_then(|()| out.flush())
}

pub fn warn(text: &str) {
    eprintln!("warning: {}", text.replace(char::is_control, " "));
}

pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    print(&format!("{:#}\n", json!(value)))
}

pub fn cells<const N: usize>(texts: [&str; N]) -> Row {
    texts.into_iter().map(|text| vec![text.into()]).collect()
}
