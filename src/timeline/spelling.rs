//! The names that profilers give copies, which people search for and viewers expect.

use std::borrow::Cow;

use crate::text::capitalised;

/// Turns our `Memcpy D2H (device to pageable)` into `Memcpy DtoH (Device -> Pageable)`. Other names stay.
pub(super) fn as_profilers_spell(name: &str) -> Cow<'_, str> {
    let Some(route) = name.strip_prefix("Memcpy ") else { return name.into() };
    let (direction, memory) = route.trim_end_matches(')').split_once(" (").unwrap_or((route, ""));
    let direction = direction.replacen('2', "to", 1);
    match memory.split_once(" to ") {
        Some((from, to)) => format!("Memcpy {direction} ({} -> {})", capitalised(from), capitalised(to)).into(),
        None if memory.is_empty() => format!("Memcpy {direction}").into(),
        None => name.into(),
    }
}

/// Whether either spelling of a name holds the text, which is in lower case.
pub(super) fn name_holds(name: &str, text: &str) -> bool {
    if name.to_lowercase().contains(text) {
        return true;
    }
    matches!(as_profilers_spell(name), Cow::Owned(other) if other.to_lowercase().contains(text))
}
