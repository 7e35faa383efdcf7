//! One kind of question. Pure code asks it and carries on without the answer; whoever has a network answers
//! what is open, and runs that code again.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Why a question went unanswered, such as a permission that the caller lacks.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Unanswered {
    /// In one line, which is the same for each question that it leaves unanswered.
    pub reason: String,
    /// The id of the request that failed.
    pub request_id: Option<String>,
    /// The failure's whole message, with the way out.
    pub message: String,
}

/// What it means if a question cannot be answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// A check is skipped, and blocks nothing.
    Optional,
    /// There can be no plan, and the run fails with the cause.
    Required,
}

/// The answers so far, and what was asked and has none yet.
#[derive(Debug)]
pub struct Table<K, V> {
    answers: BTreeMap<K, Result<V, Unanswered>>,
    open: Mutex<BTreeMap<K, Need>>,
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self { answers: BTreeMap::new(), open: Mutex::default() }
    }
}

impl<K: Clone + Ord, V: Clone> Clone for Table<K, V> {
    fn clone(&self) -> Self {
        Self { answers: self.answers.clone(), open: Mutex::new(self.open().clone()) }
    }
}

impl<K: Ord, V> Table<K, V> {
    /// The answer, or why there is none. Until it is known which, the question is noted as open.
    pub(crate) fn ask(&self, key: impl Into<K>) -> Option<&Result<V, Unanswered>> {
        let key = key.into();
        let answer = self.answers.get(&key);
        if answer.is_none() {
            self.open().entry(key).or_insert(Need::Optional);
        }
        answer
    }

    /// An answer that there is no doing without. The question stays open until it has one.
    pub(crate) fn need(&self, key: impl Into<K>) -> Option<&V> {
        let key = key.into();
        let answer = self.answers.get(&key).and_then(|answer| answer.as_ref().ok());
        if answer.is_none() {
            self.open().insert(key, Need::Required);
        }
        answer
    }

    /// Hands over the open questions, each of which must then be answered.
    pub fn take_open(&mut self) -> BTreeMap<K, Need> {
        std::mem::take(&mut self.open())
    }

    /// Records an answer, or why an optional question has none.
    pub fn answer(&mut self, key: K, answer: Result<V, Unanswered>) {
        self.answers.insert(key, answer);
    }

    /// Records an answer.
    pub fn set(&mut self, key: impl Into<K>, answer: V) {
        self.answer(key.into(), Ok(answer));
    }

    fn open(&self) -> MutexGuard<'_, BTreeMap<K, Need>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_that_a_check_did_without_is_asked_again_for_the_plan() {
        let mut table = Table::<u8, u8>::default();
        assert_eq!(table.ask(1), None);
        assert_eq!(table.take_open(), [(1, Need::Optional)].into());
        table.answer(1, Err(Unanswered::default()));
        assert!(table.ask(1).is_some() && table.take_open().is_empty());

        assert_eq!(table.need(1), None);
        assert_eq!(table.take_open(), [(1, Need::Required)].into());
        table.set(1, 7);
        assert_eq!((table.need(1).copied(), table.take_open().len()), (Some(7), 0));
    }
}
