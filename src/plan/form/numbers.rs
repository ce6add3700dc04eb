//! Parses the number, or the list of numbers, in a field.

use super::fields::{Field, NumberRange};
use crate::text::{count, quoted};

const MOST_ITEMS: usize = 16;
const UNBOUNDED: NumberRange = NumberRange { least: f64::MIN, most: f64::MAX };

/// Repeated values are kept once. The error is a sentence that says what to enter.
pub fn parse(field: &Field, text: &str) -> Result<Vec<f64>, String> {
    if text.split_whitespace().any(|word| has_ambiguous_comma(word, field.is_whole)) {
        return Err("Write numbers as `8192` or `0.5`, and put a space after the commas of a list.".into());
    }
    let mut values = Vec::new();
    for item in text.split([',', ' ', ';']).filter(|item| !item.is_empty()) {
        match item.parse() {
            Ok(value) if values.contains(&value) => {}
            Ok(value) if is_allowed(field, value) => values.push(value),
            _ => return Err(format!("{}, not {}.", instruction(field), quoted(item))),
        }
    }
    match values.len() {
        0 if field.blank.is_none() => Err(format!("{}.", instruction(field))),
        2.. if !field.is_list => Err("Enter one number, not a list.".into()),
        length if length > MOST_ITEMS => Err(format!("A list may have {MOST_ITEMS} values at most.")),
        _ => Ok(values),
    }
}

fn is_allowed(field: &Field, value: f64) -> bool {
    let NumberRange { least, most } = field.range.unwrap_or(UNBOUNDED);
    (least..=most).contains(&value) && (!field.is_whole || value.fract() == 0.0)
}

fn instruction(field: &Field) -> String {
    let NumberRange { least, most } = field.range.unwrap_or(UNBOUNDED);
    let written = |bound: f64| if bound.fract() == 0.0 { count(bound as u64) } else { bound.to_string() };
    let kind = if field.is_whole { "a whole number" } else { "a number" };
    format!("Enter {kind} from {} to {}", written(least), written(most))
}

/// "8,192" may be one number or two, and so may "12,5" where fractions are allowed.
fn has_ambiguous_comma(word: &str, is_whole: bool) -> bool {
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let Some((before, after)) = word.trim_end_matches(',').split_once(',') else { return false };
    // "128,256" is far more likely a list than a number.
    let may_group_thousands = after.len() == 3 && (before.len() < 3 || after.starts_with('0'));
    let may_be_decimal = !is_whole && after.len() == 1;
    is_digits(before) && is_digits(after) && (may_group_thousands || may_be_decimal)
}
