//! NumPy archives of number arrays, read into the JSON that mirrors them.

use std::fmt::Display;
use std::io::{Cursor, Read};

use npyz::NpyFile;
use serde_json::{Map, Value};

use crate::text::quoted;

const MOST_ARRAYS: usize = 32;
const MOST_ARRAY_BYTES: u64 = 1 << 20;

pub fn read(bytes: &[u8]) -> Result<Value, String> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
    let mut arrays = Map::new();
    for index in 0..archive.len().min(MOST_ARRAYS) {
        let entry = archive.by_index(index).map_err(damaged)?;
        let file_name = String::from_utf8_lossy(entry.name_raw()).into_owned();
        let Some(name) = file_name.strip_suffix(".npy") else { continue };
        let mut npy = Vec::new();
        entry.take(MOST_ARRAY_BYTES + 1).read_to_end(&mut npy).map_err(damaged)?;
        if npy.len() as u64 > MOST_ARRAY_BYTES {
            return Err(format!("its array {} is over {} MiB", quoted(name), MOST_ARRAY_BYTES >> 20));
        }
        let values = numbers(&npy).ok_or_else(|| format!("{} is not an array of numbers", quoted(name)))?;
        arrays.insert(name.into(), values.into());
    }
    Ok(arrays.into())
}

fn damaged(error: impl Display) -> String {
    format!("it is corrupt or cut short ({error})")
}

fn numbers(npy: &[u8]) -> Option<Vec<f64>> {
    if !has_short_header(npy) {
        return None;
    }
    values_as(npy, |value: f64| value)
        .or_else(|| values_as(npy, |value: i64| value as f64))
        .or_else(|| values_as(npy, |value: f32| value.into()))
        .or_else(|| values_as(npy, |value: i32| value.into()))
}

/// The header of a number array is under 256 bytes. `npyz` would allocate whatever length a damaged one claims.
fn has_short_header(npy: &[u8]) -> bool {
    // Two bytes of version are followed by the header's length: two bytes in version 1, and four later.
    matches!(npy.strip_prefix(b"\x93NUMPY"), Some([1, _, _, 0, ..] | [2 | 3, _, _, 0, 0, 0, ..]))
}

/// Returns `None` unless the file is a whole array of `T`.
fn values_as<T: npyz::Deserialize>(npy: &[u8], widen: fn(T) -> f64) -> Option<Vec<f64>> {
    let values = NpyFile::new(npy).ok()?.data::<T>().ok()?;
    values.map(|value| value.ok().map(widen)).collect()
}
