//! The export's string table. It also holds environments and process output, so only what an event names gets out.

use std::borrow::Cow;

use foldhash::HashMap;
use rusqlite::types::ValueRef;

use super::Export;
use super::schema::STRINGS;
use crate::import::builder::Builder;
use crate::text::lossy;
use crate::trace::Defect;

pub struct Strings(HashMap<i64, Box<[u8]>>);

impl Strings {
    pub(super) fn read(export: &Export) -> Self {
        let mut strings = HashMap::default();
        export.each_row(STRINGS, &["id", "value"], |row| {
            if let (Some(id), ValueRef::Text(bytes) | ValueRef::Blob(bytes)) = (row.int(0), row.value(1)) {
                strings.insert(id, bytes.into());
            }
        });
        Self(strings)
    }

    /// The text in a column that holds either text or the id of some.
    pub fn text<'a>(&'a self, value: ValueRef<'a>) -> Option<Cow<'a, str>> {
        match value {
            ValueRef::Integer(id) => self.0.get(&id).map(|bytes| lossy(bytes)),
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Some(lossy(bytes)),
            ValueRef::Null | ValueRef::Real(_) => None,
        }
    }
}

/// What each string id has been made into, so that a name is examined once and not once a row.
pub struct Resolved<T> {
    /// Nsight numbers its strings from zero, and an index is several times faster than a hash.
    low: Vec<Option<T>>,
    high: HashMap<i64, T>,
}

const LOW_IDS: usize = 1 << 20;

impl<T> Default for Resolved<T> {
    fn default() -> Self {
        Self { low: Vec::new(), high: HashMap::default() }
    }
}

impl<T: Copy> Resolved<T> {
    #[inline]
    pub fn get(
        &mut self,
        value: ValueRef,
        strings: &Strings,
        builder: &mut Builder,
        make: fn(&mut Builder, &str) -> T,
    ) -> T {
        if let ValueRef::Integer(id @ 0..0x7fff_ffff) = value
            && let Some(Some(known)) = self.low.get(id as usize)
        {
            return *known;
        }
        self.resolve(value, strings, builder, make)
    }

    #[inline(never)]
    fn resolve(
        &mut self,
        value: ValueRef,
        strings: &Strings,
        builder: &mut Builder,
        make: fn(&mut Builder, &str) -> T,
    ) -> T {
        let id = value.as_i64().ok();
        if let Some(known) = id.and_then(|id| self.high.get(&id)) {
            return *known;
        }
        let Some(text) = strings.text(value) else {
            builder.defect(Defect::LostName);
            return make(builder, &id.map_or_else(|| "(unnamed)".into(), |id| format!("(unnamed {id})")));
        };
        let made = make(builder, &text);
        match id.and_then(|id| usize::try_from(id).ok()).filter(|id| *id < LOW_IDS) {
            Some(id) => {
                self.low.resize(self.low.len().max(id + 1), None);
                self.low[id] = Some(made);
            }
            None => self.high.extend(id.map(|id| (id, made))),
        }
        made
    }
}
