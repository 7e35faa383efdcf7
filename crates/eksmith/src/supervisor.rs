//! The user's part in `apply` and `destroy`: seeing the plan, agreeing to it, watching it, and Ctrl-C.

use std::time::Instant;

use eksmith_core::finding::Finding;
use eksmith_core::plan::Plan;
use eksmith_core::spec::Loaded;
use eksmith_deploy::{Error, Event, Outcome, RunReport, Supervisor};
use jiff::SignedDuration;

use crate::confirm::Question;
use crate::failure::Failure;
use crate::output;
use crate::render::progress::Progress;
use crate::render::{GOOD, counted, findings, plan};

/// Supervises a run from the terminal, or from a CI job's log.
pub struct Terminal<'a> {
    /// Absent for a saved plan, which has no findings.
    spec: Option<&'a Loaded>,
    /// Absent with `--yes`.
    question: Option<Question>,
    /// Why the plan was not approved.
    declined: Option<Failure>,
    running: Option<(Progress, Instant)>,
}

impl<'a> Terminal<'a> {
    pub fn new(spec: Option<&'a Loaded>, question: Option<Question>) -> Self {
        Self { spec, question, declined: None, running: None }
    }

    /// Shows what a run that began with a review has not shown yet. `done` is as for [`Terminal::close`].
    pub fn conclude(self, ended: Result<RunReport, Error>, done: &str) -> Result<(), Failure> {
        match ended {
            Err(Error::SpecRefused { findings }) => self.show_findings(&findings).and(Err(Failure::Refused)),
            Ok(report) if report.outcome == Outcome::NothingToDo => self.show(&report.plan, &report.findings),
            ended => self.close(ended.map(drop), done),
        }
    }

    /// Ends a run whose plan has been shown. `done` starts the closing line, such as `Applied`.
    pub fn close(self, ended: Result<(), Error>, done: &str) -> Result<(), Failure> {
        let began = self.running.map(|(_progress, began)| began);
        ended?;
        if let Some(began) = began {
            let took = SignedDuration::from_secs(began.elapsed().as_secs() as i64);
            output::note(format!("\n{GOOD}{done}{GOOD:#} in {took:#}."));
        }
        self.declined.map_or(Ok(()), Err)
    }

    fn show_findings(&self, found: &[Finding]) -> Result<(), Failure> {
        self.spec.map_or(Ok(()), |spec| findings::show(spec, &spec.arrange(found.to_vec())))
    }

    fn show(&self, plan: &Plan, findings: &[Finding]) -> Result<(), Failure> {
        self.show_findings(findings)?;
        output::report(plan::text(plan))
    }

    async fn show_and_ask(&self, plan: &Plan, findings: &[Finding]) -> Result<(), Failure> {
        self.show(plan, findings)?;
        match &self.question {
            Some(question) => question.ask().await,
            None => Ok(()),
        }
    }
}

impl Supervisor for Terminal<'_> {
    fn waiting_for(&self, stacks: &[String]) {
        output::note(format!("Waiting for {} that an earlier run started.", counted(stacks.len(), "stack")));
    }

    async fn approve(&mut self, plan: &Plan, findings: &[Finding]) -> bool {
        self.declined = self.show_and_ask(plan, findings).await.err();
        if self.declined.is_none() {
            output::note("");
            self.running = Some((Progress::new(plan), Instant::now()));
        }
        self.declined.is_none()
    }

    fn on_event(&self, _: &Plan, event: Event) {
        if let Some((progress, _)) = &self.running {
            progress.show(event);
        }
    }

    /// Ctrl-C, or the signal with which a CI system cancels a job.
    async fn stop_requested(&self) {
        #[cfg(unix)]
        let cancelled = async {
            use tokio::signal::unix::{SignalKind, signal};
            signal(SignalKind::terminate()).ok()?.recv().await
        };
        #[cfg(not(unix))]
        let cancelled = std::future::pending::<Option<()>>();
        tokio::select! {
            Ok(()) = tokio::signal::ctrl_c() => {}
            Some(()) = cancelled => {}
            else => std::future::pending().await,
        }
    }
}
