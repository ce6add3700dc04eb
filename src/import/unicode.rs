//! Text as Windows tools save it: with a byte-order mark, or in UTF-16.

use std::io::{self, Cursor, Read};

/// Reads UTF-8 or UTF-16 of either byte order as UTF-8, without the byte-order mark. The text must begin in ASCII.
pub fn as_utf8<'a>(mut stream: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut head = Vec::new();
    stream.by_ref().take(3).read_to_end(&mut head)?;
    let (mark, unit): (usize, Option<Unit>) = match head[..] {
        [0xef, 0xbb, 0xbf] => (3, None),
        [0xff, 0xfe, ..] => (2, Some(u16::from_le_bytes)),
        [0xfe, 0xff, ..] => (2, Some(u16::from_be_bytes)),
        [_, 0, ..] => (0, Some(u16::from_le_bytes)),
        [0, _, ..] => (0, Some(u16::from_be_bytes)),
        _ => (0, None),
    };
    let stream = Cursor::new(head.split_off(mark)).chain(stream);
    Ok(match unit {
        Some(unit) => Box::new(Utf16 { stream, unit, carried: None, decoded: Cursor::default() }),
        None => Box::new(stream),
    })
}

pub fn decode(bytes: &[u8]) -> String {
    let mut text = Vec::new();
    // Reading from memory cannot fail.
    let _ = as_utf8(bytes).and_then(|mut stream| stream.read_to_end(&mut text));
    String::from_utf8_lossy(&text).into_owned()
}

type Unit = fn([u8; 2]) -> u16;

struct Utf16<R> {
    stream: R,
    unit: Unit,
    /// The first half of a surrogate pair that ended the last block.
    carried: Option<u16>,
    decoded: Cursor<Vec<u8>>,
}

const BLOCK_BYTES: u64 = if cfg!(test) { 6 } else { 1 << 16 };

impl<R: Read> Read for Utf16<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.decoded.position() == self.decoded.get_ref().len() as u64 {
            let mut block = Vec::new();
            self.stream.by_ref().take(BLOCK_BYTES).read_to_end(&mut block)?;
            let fresh = block.as_chunks().0.iter().map(|pair| (self.unit)(*pair));
            let mut units: Vec<_> = self.carried.take().into_iter().chain(fresh).collect();
            self.carried = units.pop_if(|unit| (0xd800..0xdc00).contains(unit));
            self.decoded = Cursor::new(String::from_utf16_lossy(&units).into_bytes());
        }
        self.decoded.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_gives_the_same_text() {
        let text = "{\"µ\": \"😀a😀bc😀\"}\r\n";
        for marked in [format!("\u{feff}{text}"), text.into()] {
            assert_eq!(decode(marked.as_bytes()), text);
            for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
                assert_eq!(decode(&marked.encode_utf16().flat_map(bytes).collect::<Vec<_>>()), text);
            }
        }
    }
}
