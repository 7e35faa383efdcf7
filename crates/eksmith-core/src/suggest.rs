//! The wording of "did you mean".

/// The candidate that `written` is most likely a slip for, if any is close.
pub(crate) fn closest<'a>(written: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Case and separators are ignored, so that `instance_types` and `NO_SCHEDULE` find their spelling.
    let fold = |text: &str| text.replace(['_', '-', ' '], "").to_lowercase();
    let written = Some(fold(written)).filter(|text| (1..=100).contains(&text.len()))?;
    let distance = |candidate: &str| {
        let candidate = fold(candidate);
        let edits = strsim::osa_distance(&written, &candidate);
        let lengths = (written.chars().count(), candidate.chars().count());
        let (shorter, longer) = (lengths.0.min(lengths.1), lengths.0.max(lengths.1));
        let extends = shorter >= 3 && (written.starts_with(&candidate) || candidate.starts_with(&written));
        (edits <= longer / 3 || extends).then_some(edits)
    };
    let scored = candidates.into_iter().filter_map(|candidate| Some((distance(candidate)?, candidate)));
    scored.min_by_key(|(edits, _)| *edits).map(|(_, candidate)| candidate)
}

/// A way out for a word that is none of `choices`.
pub(crate) fn choose(written: &str, choices: &[&str]) -> String {
    match closest(written, choices.iter().copied()) {
        Some(meant) => format!("Did you mean `{meant}`?"),
        None => format!("Choose from {}.", listed(choices)),
    }
}

/// Words in backticks, joined by commas.
pub(crate) fn listed<T: AsRef<str>>(words: impl IntoIterator<Item = T>) -> String {
    words.into_iter().map(|word| quoted(word.as_ref())).collect::<Vec<_>>().join(", ")
}

/// The user's text in backticks, cut to a length that fits a message.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(120) {
        Some((end, _)) => format!("`{}...`", &text[..end]),
        None => format!("`{text}`"),
    }
}
