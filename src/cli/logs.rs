//! Logs and the closing error, on stderr.

use std::io::{self, IsTerminal, Write};

use clap::ValueEnum;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::{self, format};
use tracing_subscriber::prelude::*;

use super::output::{printable, printable_lines};
use crate::error::ErrorKind;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// How logs are written to stderr
    #[arg(long, global = true, value_name = "FORMAT", default_value = "text", help_heading = "Global options")]
    log_format: Format,

    /// The least severe logs to write
    #[arg(long, global = true, value_name = "LEVEL", default_value = "info", help_heading = "Global options")]
    #[arg(ignore_case = true)]
    log_level: Level,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

#[derive(Clone, Copy, ValueEnum)]
enum Level {
    Error,
    Warn,
    Info,
    Debug,
    Trace,
}

impl Args {
    pub fn start(&self) -> Format {
        let level = match self.log_level {
            Level::Error => LevelFilter::ERROR,
            Level::Warn => LevelFilter::WARN,
            Level::Info => LevelFilter::INFO,
            Level::Debug => LevelFilter::DEBUG,
            Level::Trace => LevelFilter::TRACE,
        };
        // Libraries log rows and credentials at their finer levels.
        let filter = Targets::new().with_target("jrnsync", level).with_default(level.min(LevelFilter::WARN));
        let logs = tracing_subscriber::registry().with(filter);
        let layer = fmt::layer().with_target(false).log_internal_errors(false);
        match self.log_format {
            Format::Json => logs.with(layer.with_writer(|| JsonLines).json().flatten_event(true)).init(),
            Format::Text => {
                let fields = format::debug_fn(|line, field, value| match field.name() {
                    "message" => line.write_str(&one_record(&format!("{value:?}"))),
                    name => write!(line, "{name}={}", printable(&format!("{value:?}"))),
                });
                let colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
                logs.with(layer.with_writer(io::stderr).with_ansi(colour).fmt_fields(fields.delimited(" "))).init();
            }
        }
        self.log_format
    }
}

/// Further lines are indented, so that a line break in a name or a value cannot start a record of its own.
fn one_record(message: &str) -> String {
    printable_lines(message).replace('\n', "\n  ")
}

/// Stderr, with the control characters that JSON leaves alone spelled out. Each write is a whole record.
struct JsonLines;

impl Write for JsonLines {
    fn write(&mut self, record: &[u8]) -> io::Result<usize> {
        io::stderr().write_all(printable_lines(&String::from_utf8_lossy(record)).as_bytes()).map(|()| record.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}

impl Format {
    /// Writes the error that ends the run.
    pub fn report(self, message: &str, kind: ErrorKind) {
        match self {
            Self::Json => tracing::error!(exit_code = kind.exit_code(), "{message}"),
            // With stderr closed, the exit code is all that is left to tell.
            Self::Text => _ = writeln!(io::stderr(), "error: {}", one_record(message)),
        }
    }
}
