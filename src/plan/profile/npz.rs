//! NumPy archives of one-dimensional number arrays, read into the JSON that mirrors them.

use std::io::{Cursor, Read};

use serde_json::{Map, Value};

const MOST_ARRAYS: usize = 32;
const MOST_ARRAY_BYTES: u64 = 1 << 20;

pub fn read(bytes: &[u8]) -> Result<Value, String> {
    let damaged = |error: &dyn std::fmt::Display| format!("it is corrupt or cut short ({error})");
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(|error| damaged(&error))?;
    let mut arrays = Map::new();
    for index in 0..archive.len().min(MOST_ARRAYS) {
        let entry = archive.by_index(index).map_err(|error| damaged(&error))?;
        let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
        let Some(name) = name.strip_suffix(".npy") else { continue };
        let mut bytes = Vec::new();
        entry.take(MOST_ARRAY_BYTES).read_to_end(&mut bytes).map_err(|error| damaged(&error))?;
        let values =
            array(&bytes).ok_or_else(|| format!("{} is not an array of numbers", crate::text::quoted(name)))?;
        arrays.insert(name.into(), values.into());
    }
    Ok(arrays.into())
}

fn array(bytes: &[u8]) -> Option<Vec<f64>> {
    let (header, data) = match bytes.strip_prefix(b"\x93NUMPY")? {
        [1, _, low, high, rest @ ..] | [2 | 3, _, low, high, 0, 0, rest @ ..] => {
            rest.split_at_checked(u16::from_le_bytes([*low, *high]).into())?
        }
        _ => return None,
    };
    let header = String::from_utf8_lossy(header);
    let (eights, fours) = (data.as_chunks::<8>().0.iter(), data.as_chunks::<4>().0.iter());
    match header.split_once("'descr': '")?.1.get(..3)? {
        "<f8" => Some(eights.map(|value| f64::from_le_bytes(*value)).collect()),
        "<i8" => Some(eights.map(|value| i64::from_le_bytes(*value) as f64).collect()),
        "<f4" => Some(fours.map(|value| f32::from_le_bytes(*value).into()).collect()),
        "<i4" => Some(fours.map(|value| i32::from_le_bytes(*value).into()).collect()),
        _ => None,
    }
}
