//! What the profiled program printed. Only the lines in which an engine reports on itself are kept.

use rusqlite::types::ValueRef;

use crate::import::nsight::export::OpenExport;
use crate::import::nsight::scan::RowScan;
use crate::import::nsight::schema::STRINGS;
use crate::knowledge::engines::log::Excerpt;

const MOST_STREAMS: usize = 32;
/// So much is searched of all streams together.
const SEARCHED_BYTES: usize = 32 << 20;
/// Of a longer stream, one part in so many is taken from its start, where the settings are. The rest is its end.
const PARTS: usize = 8;

pub fn read_log(export: &OpenExport, local_start: Option<&str>) -> Vec<String> {
    let ids = content_ids(export);
    let Some(mut query) = export.query(STRINGS) else { return Vec::new() };
    let value = query.column("value");
    let mut excerpt = Excerpt::new(local_start);
    for id in &ids {
        let sql = format!("{} WHERE id = {id}", query.sql());
        let Ok(mut rows) = RowScan::new(&export.database.connection, &sql) else { break };
        if let Ok(Some(row)) = rows.next_row()
            && let ValueRef::Text(bytes) | ValueRef::Blob(bytes) = row.value(value)
        {
            for part in ends(bytes, SEARCHED_BYTES / ids.len()) {
                excerpt.add(&String::from_utf8_lossy(part));
            }
        }
    }
    excerpt.finish()
}

fn content_ids(export: &OpenExport) -> Vec<i64> {
    let Some(mut query) = export.query(&["ProcessStreams"]) else { return Vec::new() };
    let content = query.column("contentId");
    let mut ids = Vec::new();
    export.each_row(&query, |row| {
        if let Some(id) = row.int(content)
            && ids.len() < MOST_STREAMS
            && !ids.contains(&id)
        {
            ids.push(id);
        }
    });
    ids
}

/// The start and the end of a stream, of `most` bytes together.
fn ends(stream: &[u8], most: usize) -> [&[u8]; 2] {
    if stream.len() <= most {
        return [stream, &[]];
    }
    let head = most / PARTS;
    [&stream[..head], &stream[stream.len() - (most - head)..]]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_stream_is_searched_at_its_ends() {
        assert_eq!(ends(b"abcdefghijklmnop", 8), [&b"a"[..], b"jklmnop"]);
        assert_eq!(ends(b"abc", 8), [&b"abc"[..], b""]);
    }
}
