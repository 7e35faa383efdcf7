//! Data goes to standard output, and all else to standard error. Neither panics when its stream is closed.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::sync::{Mutex, PoisonError};

use clap::ValueEnum;
use indicatif::ProgressBar;
use serde::Serialize;

use crate::failure::Failure;

/// The live progress at the foot of the terminal, while there is one.
static LIVE: Mutex<Option<ProgressBar>> = Mutex::new(None);

/// The form of a report.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

/// Writes bytes just as they are.
pub fn data(bytes: impl AsRef<[u8]>) -> Result<(), Failure> {
    write(io::stdout().lock(), bytes.as_ref())
}

/// Writes a value as indented JSON, and a line end.
pub fn json(value: &impl Serialize) -> Result<(), Failure> {
    let text = serde_json::to_string_pretty(value).map_err(|error| Failure::Run(error.to_string()))?;
    data(text + "\n")
}

/// Writes a line of a report for people. Its colours are dropped where they are not wanted.
pub fn report(line: impl Display) -> Result<(), Failure> {
    write(anstream::stdout().lock(), format!("{line}\n").as_bytes())
}

/// Writes a line to standard error, above any live progress.
pub fn note(line: impl Display) {
    // There is nowhere left to report that this failed.
    let write = || _ = anstream::stderr().lock().write_all(format!("{line}\n").as_bytes());
    match &*LIVE.lock().unwrap_or_else(PoisonError::into_inner) {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

/// Says which live progress later notes must stay above, if any.
pub fn set_live_progress(bar: Option<ProgressBar>) {
    *LIVE.lock().unwrap_or_else(PoisonError::into_inner) = bar;
}

fn write(mut stream: impl Write, bytes: &[u8]) -> Result<(), Failure> {
    match stream.write_all(bytes).and_then(|()| stream.flush()) {
        // A reader that has seen enough, such as `head`, is no failure.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::Run(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}
