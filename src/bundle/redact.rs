//! Replaces kernel, range and file names with placeholders, for sharing outside a company.
//!
//! A placeholder is a hash of the name, so it is the same in every report and redacted runs can still be compared.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::error::Error;
use crate::knowledge::kernel_names::{comparison_key, short_name};
use crate::knowledge::labels;
use crate::report::Report;
use crate::text::{pieces, quoted};

/// The keys whose values are sentences, with names between backticks.
const PROSE: [&str; 8] = ["summary", "warnings", "title", "evidence", "caveats", "resolved", "new", "losses"];

/// What a string under this key names, given the key of the list or object around it.
fn kind_of(parent: &str, key: &str) -> Option<&'static str> {
    match (parent, key) {
        ("gpus" | "tool" | "imported_from" | "parts", _) => None,
        ("files", "name") | (_, "path" | "baseline") => Some("file"),
        ("ranges" | "doing", "name") | (_, "range" | "operator") => Some("range"),
        ("ranges", "phase") => Some("phase"),
        (_, "name" | "kernel" | "kernels") => Some("kernel"),
        (_, "source") => Some("source"),
        ("diagnostics", "text") => Some("diagnostic"),
        _ => None,
    }
}

/// FNV-1a, which unlike the standard hasher is the same in every release.
fn placeholder(kind: &str, name: &str) -> String {
    let key = if kind == "kernel" { comparison_key(name) } else { name.into() };
    let hash = key
        .bytes()
        .fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    format!("{kind}_{:010x}", hash >> 24)
}

fn is_public(name: &str) -> bool {
    let is_call = ["cuda", "cu", "hip"]
        .iter()
        .any(|api| name.strip_prefix(api).is_some_and(|rest| rest.starts_with(char::is_uppercase)));
    let is_ours = ["prefill", "decode", "mixed", "sampling", "unmapped"].contains(&name)
        || name.starts_with("Memcpy ") && name.len() < 40;
    is_ours
        || is_call
            && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
            && crate::knowledge::calls::kind(name) != crate::trace::CallKind::Other
}

#[derive(Default)]
struct Redactor {
    /// From a name as sentences quote it.
    quoted: BTreeMap<String, String>,
}

impl Redactor {
    fn names(&mut self, json: &mut Value, parent: &str, key: &str) {
        match json {
            Value::String(name) => {
                if let Some(kind) = kind_of(parent, key).filter(|_| !is_public(name)) {
                    let hidden = placeholder(kind, name);
                    for form in [
                        quoted(name),
                        quoted(&short_name(name)),
                        quoted(&labels::grouped(name)),
                        quoted(labels::short_frame(name)),
                    ] {
                        self.quoted.entry(form).or_insert_with(|| hidden.clone());
                    }
                    *name = hidden;
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.names(item, parent, key)),
            Value::Object(fields) => {
                // Everything under `ranges` is a range, however deep.
                let parent = if parent == "ranges" { parent } else { key };
                fields.iter_mut().for_each(|(key, value)| self.names(value, parent, key));
            }
            _ => {}
        }
    }

    fn prose(&self, json: &mut Value, is_prose: bool) {
        match json {
            Value::String(sentence) if is_prose => {
                *sentence = pieces(sentence).map(|(is_name, piece)| self.piece(is_name, piece)).collect()
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.prose(item, is_prose)),
            Value::Object(fields) => {
                fields.iter_mut().for_each(|(key, value)| self.prose(value, PROSE.contains(&key.as_str())))
            }
            _ => {}
        }
    }

    /// A quoted name that no table holds is hidden too, unless it is one of our own flags.
    fn piece(&self, is_name: bool, piece: &str) -> String {
        let is_flag = ["--", "nsys ", "VLLM_"].iter().any(|start| piece.starts_with(start));
        match self.quoted.get(&format!("`{piece}`")) {
            _ if !is_name => piece.into(),
            Some(hidden) => quoted(hidden),
            None if is_flag || is_public(piece) => format!("`{piece}`"),
            None => quoted(&placeholder("name", piece)),
        }
    }
}

impl Report {
    pub fn redacted(&self) -> Result<Self, Error> {
        if self.trace.redacted {
            return Ok(self.clone());
        }
        if self.is_imported() {
            return Err(Error::new(
                "Names in a report of nsys-llm-explainer cannot be redacted safely, as its text does not mark them. Drop the trace itself.",
            ));
        }
        let (mut json, mut redactor) = (json!(self), Redactor::default());
        // Users add tables of their own to exports.
        json["schema"]["tables"] = json!({});
        redactor.names(&mut json, "", "");
        redactor.prose(&mut json, false);
        json["trace"]["redacted"] = json!(true);
        serde_json::from_value(json).map_err(|error| Error::new(format!("The report could not be redacted: {error}.")))
    }
}
