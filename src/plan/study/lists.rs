//! Fields that hold lists, and the sweep over all their values.

use enum_map::{Enum, EnumMap};

use crate::plan::form::FormReader;
use crate::plan::key::Key;

/// Every way to take one value from each list, with the last list changing fastest. An empty list gives `None`.
pub fn combinations<K: Enum>(lists: &EnumMap<K, Vec<f64>>) -> impl ExactSizeIterator<Item = EnumMap<K, Option<f64>>> {
    let count: usize = lists.values().map(|list| list.len().max(1)).product();
    (0..count).map(move |number| {
        // The number is read as digits, each in the base of one list's length.
        let mut rest = number;
        let mut values = EnumMap::from_fn(|_| None);
        for (value, list) in values.as_mut_slice().iter_mut().zip(lists.as_slice()).rev() {
            if !list.is_empty() {
                *value = Some(list[rest % list.len()]);
                rest /= list.len();
            }
        }
        values
    })
}

/// Notes a sweep that is too large at the first of its longest lists.
pub fn refuse_longest(form: &mut FormReader, keys: &[Key], message: &str) {
    let length = |key: &Key| form.text(*key).split([',', ' ']).filter(|item| !item.is_empty()).count();
    if let Some(key) = keys.iter().copied().rev().max_by_key(length) {
        form.refuse(key, format!("{message} Shorten a list."));
    }
}
