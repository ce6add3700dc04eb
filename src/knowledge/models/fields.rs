//! Checked access to the fields of a Hugging Face `config.json`. Each error is a clause that says what is wrong.
//!
//! Families name one dimension in several ways, so most methods take a list of keys and use the first that is set.

use serde_json::Value;

/// No model comes near this, and sums and products of two such dimensions stay far from overflow.
const LARGEST_SIZE: u64 = 1 << 24;
pub const LARGEST_COUNT: u32 = 4096;

#[derive(Clone, Copy)]
pub struct ConfigFields<'a>(pub &'a Value);

impl<'a> ConfigFields<'a> {
    pub fn get(self, key: &str) -> &'a Value {
        &self.0[key]
    }

    pub fn text(self, key: &str) -> &'a str {
        self.get(key).as_str().unwrap_or_default()
    }

    pub fn family(self) -> &'a str {
        self.text("model_type")
    }

    /// Zero counts as unset.
    pub fn optional(self, keys: &[&str]) -> Result<Option<u32>, String> {
        for key in keys.iter().filter(|key| !self.get(key).is_null()) {
            match self.get(key).as_u64() {
                Some(0) => {}
                Some(size @ ..=LARGEST_SIZE) => return Ok(Some(size as u32)),
                _ => return Err(format!("its `{key}` is not a whole number up to {LARGEST_SIZE}")),
            }
        }
        Ok(None)
    }

    pub fn size(self, keys: &[&str]) -> Result<u32, String> {
        self.optional(keys)?.ok_or_else(|| format!("it has no `{}`", keys[0]))
    }

    /// Reads a small dimension: a number of layers, heads or experts, or a head's size.
    pub fn count(self, keys: &[&str]) -> Result<u32, String> {
        let count = self.size(keys)?;
        if count > LARGEST_COUNT {
            return Err(format!("its `{}` is over {LARGEST_COUNT}", keys[0]));
        }
        Ok(count)
    }

    pub fn count_or(self, keys: &[&str], default: u32) -> Result<u32, String> {
        if self.optional(keys)?.is_some() { self.count(keys) } else { Ok(default) }
    }

    /// Returns `None` if the config does not list its layers.
    pub fn layers_of_kind(self, kind: &str) -> Option<u32> {
        self.entries_equal_to("layer_types", kind)
    }

    /// Counts a value in a list. Returns `None` if there is no such list.
    pub fn entries_equal_to(self, key: &str, value: impl Into<Value>) -> Option<u32> {
        let value = value.into();
        Some(self.get(key).as_array()?.iter().filter(|entry| **entry == value).count() as u32)
    }
}
