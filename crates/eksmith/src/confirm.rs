//! Asks before anything is written.

use std::io::{self, IsTerminal, Write};

use crate::failure::Failure;

/// What to ask, and the answers that mean yes.
pub struct Question {
    pub text: String,
    pub answers: Vec<String>,
}

impl Question {
    /// Goes on only if the user types one of the answers.
    pub async fn ask(&self) -> Result<(), Failure> {
        if !io::stdin().is_terminal() {
            return Err(Failure::Input(
                "there is no terminal to ask on, so nothing was changed\nPass --yes.".into(),
            ));
        }
        let _ = write!(io::stderr(), "\n{} ", self.text);
        let typed = tokio::task::spawn_blocking(|| io::stdin().lines().next()).await;
        match typed {
            Ok(Some(Ok(line))) if self.answers.iter().any(|answer| answer == line.trim()) => Ok(()),
            _ => Err(Failure::Run("cancelled; nothing was changed".into())),
        }
    }
}
