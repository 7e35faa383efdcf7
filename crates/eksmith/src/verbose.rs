//! `--verbose`: the log of calls, on standard error.

use std::env::consts::{ARCH, OS};
use std::io::{self, Write};

use eksmith_kube::call_log;
use jiff::Timestamp;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::output;
use crate::render::harmless;

/// Names the version, and logs every call from here on.
pub fn start() {
    output::note(format!("eksmith {} ({OS} {ARCH})", env!("CARGO_PKG_VERSION")));
    // The libraries' own events hold headers and bodies, so no variable can widen this.
    let only_calls = Targets::new().with_target(call_log::TARGET, Level::DEBUG);
    let lines = tracing_subscriber::fmt::layer().without_time().with_level(false).with_target(false);
    tracing_subscriber::registry().with(only_calls).with(lines.with_writer(|| Line)).init();
}

/// Takes one event in each write, and prints it above the live progress.
struct Line;

impl Write for Line {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        output::note(format!("{:.3} {}", Timestamp::now(), harmless(String::from_utf8_lossy(event).trim())));
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
