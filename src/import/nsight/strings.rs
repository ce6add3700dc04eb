//! The export's string table. It also holds environments and process output, so only what an event names gets out.

use std::borrow::Cow;

use foldhash::HashMap;
use rusqlite::types::ValueRef;

use super::export::OpenExport;
use super::schema::STRINGS;
use crate::import::builder::ShardBuilder;
use crate::trace::Defect;

#[derive(Default)]
pub struct StringTable {
    by_id: HashMap<i64, Box<[u8]>>,
}

impl StringTable {
    pub fn read(export: &OpenExport) -> Self {
        let mut strings = Self::default();
        let Some(mut query) = export.query(STRINGS) else { return strings };
        let id = query.column("id");
        let value = query.column("value");
        export.each_row(&query, |row| {
            if let (Some(id), ValueRef::Text(bytes) | ValueRef::Blob(bytes)) = (row.int(id), row.value(value)) {
                strings.by_id.insert(id, bytes.into());
            }
        });
        strings
    }

    /// The text in a column that holds either text or the id of some.
    pub fn text<'a>(&'a self, value: ValueRef<'a>) -> Option<Cow<'a, str>> {
        let bytes = match value {
            ValueRef::Integer(id) => self.by_id.get(&id)?,
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => bytes,
            ValueRef::Null | ValueRef::Real(_) => return None,
        };
        Some(String::from_utf8_lossy(bytes))
    }
}

/// Nsight numbers its strings from zero, and an index is several times faster than a hash. Ids below this get one.
const LOW_IDS: i64 = 1 << 20;

/// What each string id has been made into, so that a name is examined once and not once a row.
pub struct NameCache<T> {
    make: fn(&mut ShardBuilder, &str) -> T,
    by_low_id: Vec<Option<T>>,
    by_other_id: HashMap<i64, T>,
}

impl<T: Copy> NameCache<T> {
    pub fn new(make: fn(&mut ShardBuilder, &str) -> T) -> Self {
        Self { make, by_low_id: Vec::new(), by_other_id: HashMap::default() }
    }

    #[inline]
    pub fn get(&mut self, value: ValueRef, strings: &StringTable, builder: &mut ShardBuilder) -> T {
        if let ValueRef::Integer(id @ 0..LOW_IDS) = value
            && let Some(Some(known)) = self.by_low_id.get(id as usize)
        {
            return *known;
        }
        self.get_slowly(value, strings, builder)
    }

    #[inline(never)]
    fn get_slowly(&mut self, value: ValueRef, strings: &StringTable, builder: &mut ShardBuilder) -> T {
        let id = value.as_i64().ok();
        if let Some(known) = id.and_then(|id| self.by_other_id.get(&id)) {
            return *known;
        }
        let Some(text) = strings.text(value) else {
            builder.defect(Defect::LostName);
            let placeholder = id.map_or_else(|| "(unnamed)".into(), |id| format!("(unnamed {id})"));
            return (self.make)(builder, &placeholder);
        };
        let made = (self.make)(builder, &text);
        if let Some(id) = id {
            self.remember(id, made);
        }
        made
    }

    fn remember(&mut self, id: i64, made: T) {
        if (0..LOW_IDS).contains(&id) {
            let index = id as usize;
            self.by_low_id.resize(self.by_low_id.len().max(index + 1), None);
            self.by_low_id[index] = Some(made);
        } else {
            self.by_other_id.insert(id, made);
        }
    }
}
