//! Asks before anything is written.

use std::io::{self, IsTerminal, Write};

use crate::failure::Failure;

/// Goes on only if the user types one of `answers`.
pub async fn ask(question: &str, answers: &[&str]) -> Result<(), Failure> {
    if !io::stdin().is_terminal() {
        return Err(Failure::Input(
            "there is no terminal to ask on, so nothing was changed\nPass --yes.".into(),
        ));
    }
    let _ = write!(io::stderr(), "\n{question} ");
    let typed = tokio::task::spawn_blocking(|| io::stdin().lines().next()).await;
    match typed {
        Ok(Some(Ok(line))) if answers.contains(&line.trim()) => Ok(()),
        _ => Err(Failure::Run("cancelled; nothing was changed".into())),
    }
}
