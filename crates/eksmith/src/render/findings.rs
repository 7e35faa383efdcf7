//! Findings at their line, for people and as JSON.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use eksmith_core::finding::{Finding, Severity};
use eksmith_core::spec::{Loaded, limits};
use serde_json::{Value, json};

use super::{counted, harmless, steers};
use crate::failure::Failure;
use crate::output;

/// Shows findings on standard error. Fails if any is an error.
pub fn show(loaded: &Loaded, findings: &[Finding]) -> Result<(), Failure> {
    findings.iter().for_each(|finding| output::note(text(loaded, finding) + "\n"));
    let errors = findings.iter().filter(|finding| finding.is_error()).count();
    if errors == 0 {
        return Ok(());
    }
    let more = if errors >= limits::FINDINGS { " or more" } else { "" };
    output::note(format!("Found {}{more}.", counted(errors, "error")));
    Err(Failure::Refused)
}

/// Shows an error that ends the command.
pub fn refuse(loaded: &Loaded, finding: Finding) -> Failure {
    output::note(text(loaded, &finding));
    Failure::Refused
}

/// One finding: its place, its line, the cause and the way out.
pub fn text(loaded: &Loaded, finding: &Finding) -> String {
    let level = match finding.code.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Skipped => Level::NOTE.with_name("skipped"),
    };
    let mut group = Group::with_title(level.primary_title(harmless(&finding.message)).id(finding.code.id));
    if let Some(place) = Place::of(loaded, finding) {
        // Only the one line is handed over, and with no character that a terminal would obey.
        let shown = |text: &str| text.replace(|c| steers(c) && c != '\t', "\u{fffd}");
        let marked =
            shown(&place.text[..place.marked.start]).len()..shown(&place.text[..place.marked.end]).len();
        let path = (finding.path.0.len() > 1).then(|| harmless(&finding.path.to_string()));
        let snippet = Snippet::source(shown(place.text)).line_start(place.line).path(harmless(place.file));
        group = group.element(snippet.annotation(AnnotationKind::Primary.span(marked).label(path)));
    }
    Renderer::styled().render(&[group.element(Level::HELP.message(harmless(&finding.help)))])
}

/// Findings as a JSON list. Lines and columns count from 1, and columns count characters.
pub fn json(loaded: &Loaded, findings: &[Finding]) -> Value {
    let one = |finding: &Finding| {
        let place = Place::of(loaded, finding);
        json!({
            "code": finding.code.id,
            "severity": finding.code.severity,
            "path": finding.path,
            "message": finding.message,
            "help": finding.help,
            "file": place.as_ref().map(|place| place.file),
            "line": place.as_ref().map(|place| place.line),
            "column": place.as_ref().map(|place| place.text[..place.marked.start].chars().count() + 1),
        })
    };
    findings.iter().map(one).collect()
}

/// The line on which a finding's setting starts.
struct Place<'a> {
    file: &'a str,
    line: usize,
    text: &'a str,
    /// The setting, as far as it is on this line.
    marked: Range<usize>,
}

impl<'a> Place<'a> {
    fn of(loaded: &'a Loaded, finding: &Finding) -> Option<Self> {
        let span = loaded.locate(finding)?;
        let source = &loaded.sources[span.file];
        // A fault at the very end is shown on the last line that has anything on it.
        let whole = source.text.trim_end();
        let before = &whole[..span.start.min(whole.len())];
        let line_start = before.rfind('\n').map_or(0, |end| end + 1);
        let text = whole[line_start..].split('\n').next()?;
        let marked = before.len() - line_start..(span.end - line_start).min(text.len());
        Some(Self { file: &source.name, line: before.matches('\n').count() + 1, text, marked })
    }
}
