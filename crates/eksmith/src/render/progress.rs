//! A run's events on standard error: live on a terminal, and as lines with the time in a log.

use std::collections::BTreeMap;
use std::fmt::{Display, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anstyle::AnsiColor;
use eksmith_core::plan::Plan;
use eksmith_deploy::Event;
use indicatif::{ProgressBar, ProgressState, ProgressStyle};
use jiff::{SignedDuration, Timestamp};

use super::{ERROR, GOOD, harmless};
use crate::output;

/// How many running steps a terminal shows, since a hundred may run at once.
const SHOWN: usize = 15;
/// The width of the longest label, `warning`.
const LABEL: usize = 7;

/// Shows a plan being carried out. Dropping it clears the live part.
pub struct Progress {
    titles: Vec<String>,
    running: Arc<Running>,
    /// Hidden unless standard error is a terminal.
    bar: ProgressBar,
}

/// By position in the plan.
#[derive(Default)]
struct Running(Mutex<BTreeMap<usize, RunningStep>>);

struct RunningStep {
    title: String,
    began: Instant,
    latest: String,
}

impl Running {
    fn steps(&self) -> MutexGuard<'_, BTreeMap<usize, RunningStep>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A line for each step, those with something to say first.
    fn lines(&self) -> String {
        let steps = self.steps();
        let mut shown: Vec<_> = steps.values().collect();
        shown.sort_by_key(|step| step.latest.is_empty());
        let line =
            |step: &&RunningStep| format!("{:>LABEL$} {}  {}\n", since(step.began), step.title, step.latest);
        let mut lines: String = shown.iter().take(SHOWN).map(line).collect();
        if shown.len() > SHOWN {
            lines += &format!("{:LABEL$} and {} more\n", "", shown.len() - SHOWN);
        }
        lines
    }
}

impl Progress {
    pub fn new(plan: &Plan) -> Self {
        let running = Arc::new(Running::default());
        let bar = ProgressBar::new(plan.steps.len() as u64);
        if !bar.is_hidden() {
            let shared = running.clone();
            let steps = move |_: &ProgressState, out: &mut dyn Write| _ = out.write_str(&shared.lines());
            let style =
                ProgressStyle::with_template("{steps}{spinner:>7} {pos} of {len} steps done, {elapsed}");
            bar.set_style(style.expect("the template is valid").with_key("steps", steps));
            bar.enable_steady_tick(Duration::from_millis(200));
            output::set_live_progress(Some(bar.clone()));
        }
        Self { titles: plan.steps.iter().map(|step| harmless(&step.title)).collect(), running, bar }
    }

    /// Takes in one event of the run.
    pub fn show(&self, event: Event) {
        let warning = AnsiColor::BrightYellow.on_default().bold();
        match event {
            Event::Started { step } => {
                let title = self.titles[step].clone();
                self.log_only("start", &title);
                self.running
                    .steps()
                    .insert(step, RunningStep { title, began: Instant::now(), latest: String::new() });
            }
            Event::Progress { step, text } => {
                let text = harmless(&text);
                let before = self
                    .running
                    .steps()
                    .get_mut(&step)
                    .map(|it| std::mem::replace(&mut it.latest, text.clone()));
                if before.as_ref() != Some(&text) {
                    self.log_only("", &format!("{}: {text}", self.titles[step]));
                }
            }
            Event::Finished { step } => {
                let title = self.end(step);
                self.bar.inc(1);
                self.line(format!("{GOOD}{:>LABEL$}{GOOD:#} {title}", "done"));
            }
            // The whole cause comes with the run's error, once the other steps are over.
            Event::Failed { step, cause } => {
                let (title, cause) = (self.end(step), harmless(cause.lines().next().unwrap_or_default()));
                self.line(format!("{ERROR}{:>LABEL$}{ERROR:#} {title}: {cause}", "failed"));
            }
            Event::Skipped { step } => self.line(format!("skipped {}", self.titles[step])),
            Event::Warning { step, text } => {
                let lines: Vec<_> = text.lines().map(harmless).collect();
                let text = lines.join(&format!("\n{:LABEL$} ", ""));
                self.line(format!("{warning}warning{warning:#} {}: {text}", self.titles[step]));
            }
            Event::Kept { what, .. } => self.line(format!("{:>LABEL$} {}", "kept", harmless(&what))),
        }
    }

    /// The step's title, with how long it took.
    fn end(&self, step: usize) -> String {
        let began = self.running.steps().remove(&step).map_or_else(Instant::now, |step| step.began);
        format!("{} ({})", self.titles[step], since(began))
    }

    fn log_only(&self, label: &str, text: &str) {
        if self.bar.is_hidden() {
            self.line(format!("{label:>LABEL$} {text}"));
        }
    }

    fn line(&self, text: impl Display) {
        if self.bar.is_hidden() {
            output::note(format!("{:.0} {text}", Timestamp::now()));
        } else {
            output::note(text);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        output::set_live_progress(None);
        self.bar.finish_and_clear();
    }
}

fn since(began: Instant) -> String {
    format!("{:#}", SignedDuration::from_secs(began.elapsed().as_secs() as i64))
}
