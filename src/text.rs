//! Numbers and names, as people read them.

use crate::trace::Ns;

const MOST_QUOTED_CHARS: usize = 90;

/// Writes three significant digits, or two decimals for seconds. A unit ends where rounding would reach 1,000 of it.
pub fn duration(time: Ns) -> String {
    let ns = time.as_f64();
    match ns.abs() {
        0.0 => "0".into(),
        ..1e3 => format!("{ns} ns"),
        ..999.5e3 => format!("{} µs", significant(ns / 1e3)),
        ..999.5e6 => format!("{} ms", significant(ns / 1e6)),
        ..100e9 => format!("{:.2} s", ns / 1e9),
        _ => format!("{} s", significant(ns / 1e9)),
    }
}

/// Writes a moment to the microsecond.
pub fn moment(time: Ns) -> String {
    if time.abs() < Ns::from_ms(1000) { format!("{:.3} ms", time.ms()) } else { format!("{:.6} s", time.seconds()) }
}

/// Writes about three significant digits, but every digit of a large number.
pub fn significant(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        ..0.1 => format!("{value:.3}"),
        ..9.995 => format!("{value:.2}"),
        ..99.95 => format!("{value:.1}"),
        size if value < 0.0 => format!("-{}", count(size.round() as u64)),
        size => count(size.round() as u64),
    }
}

pub fn percent(value: f64) -> String {
    match value.abs() {
        0.0 => "0%".into(),
        ..0.05 => "<0.1%".into(),
        _ => format!("{value:.1}%"),
    }
}

/// Groups the digits in threes.
pub fn count(value: u64) -> String {
    let digits = value.to_string();
    let mut text = String::new();
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// Writes "1 gap" or "2 gaps".
pub fn counted(value: u64, noun: &str) -> String {
    if value == 1 { format!("1 {noun}") } else { format!("{} {}", count(value), plural(noun)) }
}

fn plural(noun: &str) -> String {
    match noun.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'i', 'o', 'u']) => format!("{stem}ies"),
        _ if noun.ends_with("ch") || noun.ends_with('s') => format!("{noun}es"),
        _ => format!("{noun}s"),
    }
}

/// Writes a size in powers of 1,000, as bandwidths are written.
pub fn bytes(value: f64) -> String {
    let units = [(1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB")];
    match units.into_iter().find(|(size, _)| value.abs() >= *size) {
        Some((size, unit)) => format!("{} {unit}", significant(value / size)),
        None => format!("{value:.0} B"),
    }
}

/// Writes "a", "a and b" or "a, b and c".
pub fn listed(items: &[impl ToString]) -> String {
    let items: Vec<_> = items.iter().map(ToString::to_string).collect();
    match &items[..] {
        [] => String::new(),
        [only] => only.clone(),
        [most @ .., last] => format!("{} and {last}", most.join(", ")),
    }
}

pub fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    let Some(first) = letters.next() else { return String::new() };
    first.to_uppercase().chain(letters).collect()
}

pub fn truncated(text: &str, most_chars: usize) -> String {
    match text.char_indices().nth(most_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

/// Marks a name inside a sentence. Pages and Markdown show what stands between backticks as literal text.
pub fn quoted(name: &str) -> String {
    format!("`{}`", truncated(name, MOST_QUOTED_CHARS).replace('`', "'").replace(char::is_control, " "))
}

pub struct SentencePiece<'a> {
    pub text: &'a str,
    /// Whether it stood between backticks.
    pub is_quoted: bool,
}

pub fn pieces(sentence: &str) -> impl Iterator<Item = SentencePiece<'_>> {
    let pieces = sentence.split('`').enumerate().map(|(index, text)| SentencePiece { text, is_quoted: index % 2 == 1 });
    pieces.filter(|piece| !piece.text.is_empty())
}

/// One argument of a POSIX shell command, which can be neither an option nor code.
pub fn shell_word(text: &str) -> String {
    let text = text.replace(char::is_control, "?");
    let text = if text.starts_with('-') { format!("./{text}") } else { text };
    let is_safe = |letter: char| letter.is_ascii_alphanumeric() || "._-/".contains(letter);
    if !text.is_empty() && text.chars().all(is_safe) { text } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_take_the_unit_that_suits_them() {
        let cases = [(0, "0"), (999, "999 ns"), (1_500, "1.50 µs"), (999_600, "1.00 ms"), (-25_040_000, "-25.0 ms")];
        for (ns, text) in cases {
            assert_eq!(duration(Ns(ns)), text);
        }
        assert_eq!(duration(Ns(14_341_000_000)), "14.34 s");
    }

    #[test]
    fn counts_are_grouped_and_nouns_agree() {
        assert_eq!(counted(1_234_567, "launch"), "1,234,567 launches");
        assert_eq!(counted(1, "copy"), "1 copy");
        assert_eq!(counted(2, "copy"), "2 copies");
        assert_eq!(counted(2, "replay"), "2 replays");
        assert_eq!(counted(2, "key"), "2 keys");
    }

    #[test]
    fn a_file_name_cannot_become_code_or_an_option() {
        assert_eq!(shell_word("run.nsys-rep"), "run.nsys-rep");
        assert_eq!(shell_word("it's $(x).qdrep"), r"'it'\''s $(x).qdrep'");
        assert_eq!(shell_word("--help"), "./--help");
    }
}
