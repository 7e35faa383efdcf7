//! Kubernetes' quantities, such as `250m` and `1.5Gi`.

/// The amount of a resource, in the unit of [`super::Resources`] and rounded up, as the scheduler takes it.
pub(super) fn amount(resource: &str, text: &str) -> Option<u64> {
    let (number, suffix) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(text.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    let position = |letters: &str, letter: &str| letters.split(' ').position(|each| each == letter);
    let (twos, tens) = match (position("Ki Mi Gi Ti Pi Ei", suffix), position("n u m  k M G T P E", suffix)) {
        (Some(step), _) => (10 * (step as u32 + 1), 0),
        (_, Some(step)) => (0, 3 * (step as i32 - 3)),
        _ => (0, suffix.strip_prefix(['e', 'E'])?.parse::<i8>().ok()?.into()),
    };
    let tens = tens - fraction.len() as i32 + if resource == "cpu" { 3 } else { 0 };
    let (scaled, power) = (digits.saturating_mul(1 << twos), 10u128.saturating_pow(tens.unsigned_abs()));
    let amount = if tens < 0 { scaled.div_ceil(power) } else { scaled.saturating_mul(power) };
    Some(amount.try_into().unwrap_or(u64::MAX))
}

#[cfg(test)]
mod tests {
    use super::amount;

    #[test]
    fn every_form_is_read() {
        for (resource, text, expected) in [
            ("cpu", "2", Some(2000)),
            ("cpu", "0.1", Some(100)),
            ("cpu", "1930m", Some(1930)),
            ("cpu", "100u", Some(1)),
            ("memory", "1.5Gi", Some(3 << 29)),
            ("memory", "129M", Some(129_000_000)),
            ("memory", "129e6", Some(129_000_000)),
            ("memory", "1E", Some(10u64.pow(18))),
            ("memory", "1288490188800m", Some(1_288_490_189)),
            ("memory", "900Ei", Some(u64::MAX)),
            ("pods", "1k", Some(1000)),
            ("pods", "-1", None),
            ("pods", "", None),
            ("pods", "3x", None),
        ] {
            assert_eq!(amount(resource, text), expected, "{text}");
        }
    }
}
