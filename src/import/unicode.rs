//! Text as Windows tools save it: with a byte-order mark, in UTF-8 or UTF-16.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;

/// Reads text as UTF-8, without its byte-order mark. Bytes that have no mark of UTF-16 pass through unchecked.
pub fn as_utf8(stream: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(stream)
}

/// The same for a whole text. What is not valid becomes U+FFFD.
pub fn decode(bytes: &[u8]) -> String {
    let mut text = Vec::new();
    // Reading from memory cannot fail.
    let _ = as_utf8(bytes).read_to_end(&mut text);
    String::from_utf8_lossy(&text).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_gives_the_same_text() {
        let text = "{\"µ\": \"😀a😀bc😀\"}\r\n";
        let marked = format!("\u{feff}{text}");
        assert_eq!(decode(text.as_bytes()), text);
        assert_eq!(decode(marked.as_bytes()), text);
        for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
            assert_eq!(decode(&marked.encode_utf16().flat_map(to_bytes).collect::<Vec<_>>()), text);
        }
    }
}
