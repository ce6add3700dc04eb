//! Turns typed text into values. A bad value is noted at its field and a stand-in is returned, so that one pass finds
//! every problem.

use super::{Field, Group, Problem};
use crate::plan::scenario::Scenario;
use crate::text::{count, quoted};

const MOST_ITEMS: usize = 16;

pub struct Reader<'a> {
    pub scenario: &'a Scenario,
    groups: &'a [Group],
    pub problems: Vec<Problem>,
}

impl<'a> Reader<'a> {
    pub fn new(scenario: &'a Scenario, groups: &'a [Group]) -> Self {
        Self { scenario, groups, problems: Vec::new() }
    }

    fn field(&self, key: &str) -> Option<&'a Field> {
        self.groups.iter().flat_map(|group| &group.fields).find(|field| field.key == key)
    }

    /// Only a field's first problem is kept.
    pub fn refuse(&mut self, key: &str, message: impl Into<String>) {
        if self.problems.iter().all(|(own, _)| own != key) {
            self.problems.push((key.into(), message.into()));
        }
    }

    pub fn text(&self, key: &str) -> &'a str {
        self.scenario.get(key).or_else(|| Some(&self.field(key)?.default)).unwrap_or_default().trim()
    }

    /// Of the field's own choices.
    pub fn choices(&mut self, key: &str) -> Vec<&'a str> {
        let typed = Vec::from_iter(self.text(key).split(',').map(str::trim).filter(|item| !item.is_empty()));
        let known =
            Vec::from_iter(self.field(key).into_iter().flat_map(|field| &field.choices).map(|choice| &*choice.0));
        if let Some(unknown) = typed.iter().find(|item| !known.contains(item)) {
            self.refuse(key, format!("{} is not one of the choices.", quoted(unknown)));
        }
        known.into_iter().filter(|choice| typed.contains(choice)).collect()
    }

    pub fn choice(&mut self, key: &str) -> &'a str {
        if let [only] = self.choices(key)[..] {
            return only;
        }
        self.refuse(key, "Choose one.");
        self.field(key).map_or("", |field| &field.default)
    }

    /// Empty only where the field may be left blank.
    pub fn numbers(&mut self, key: &str) -> Vec<f64> {
        let Some(field) = self.field(key) else { return Vec::new() };
        parse(field, self.text(key)).unwrap_or_else(|message| {
            self.refuse(key, message);
            parse(field, &field.default).unwrap_or_default()
        })
    }

    pub fn optional(&mut self, key: &str) -> Option<f64> {
        self.numbers(key).first().copied()
    }

    pub fn number(&mut self, key: &str) -> f64 {
        self.optional(key).unwrap_or(1.0)
    }
}

fn parse(field: &Field, text: &str) -> Result<Vec<f64>, String> {
    let (least, most) = field.range.unwrap_or((f64::MIN, f64::MAX));
    let bound = |value: f64| if value.fract() == 0.0 { count(value as u64) } else { value.to_string() };
    let kind = if field.is_whole { "a whole number" } else { "a number" };
    let wanted = format!("Enter {kind} from {} to {}", bound(least), bound(most));
    if has_ambiguous_comma(text, field.is_whole) {
        return Err("Write numbers as `8192` or `0.5`, and put a space after the commas of a list.".into());
    }
    let mut values = Vec::new();
    for item in text.split([',', ' ', ';']).filter(|item| !item.is_empty()) {
        let is_valid = |value: &f64| (least..=most).contains(value) && (!field.is_whole || value.fract() == 0.0);
        let value = item.parse().ok().filter(is_valid).ok_or_else(|| format!("{wanted}, not {}.", quoted(item)))?;
        values.extend((!values.contains(&value)).then_some(value));
    }
    match values.len() {
        0 if field.blank.is_none() => Err(format!("{wanted}.")),
        2.. if !field.is_list => Err("Enter one number, not a list.".into()),
        length if length > MOST_ITEMS => Err(format!("A list may have {MOST_ITEMS} values at most.")),
        _ => Ok(values),
    }
}

/// "8,192" may be one number or two, and so may "12,5" where fractions are allowed.
fn has_ambiguous_comma(text: &str, is_whole: bool) -> bool {
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    text.split_whitespace().any(|word| match Vec::from_iter(word.trim_end_matches(',').split(','))[..] {
        [first, second] if is_digits(first) && is_digits(second) => {
            second.len() == 3 && (first.len() < 3 || second.starts_with('0')) || !is_whole && second.len() == 1
        }
        _ => false,
    })
}
