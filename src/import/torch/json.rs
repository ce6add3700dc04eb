//! A forgiving JSON scanner. Profilers write raw control characters, lone backslashes, stray quotes and invalid UTF-8,
//! any of which makes a strict parser give up on the whole file.

use std::borrow::Cow;

use crate::import::limits;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    /// The bytes ran out; more may follow.
    Incomplete,
    Malformed,
    TooDeep,
}

/// A value, still as it stands in the file.
#[derive(Clone, Copy, Debug, Default)]
pub enum Raw<'a> {
    #[default]
    Absent,
    /// What stands between the quotes.
    Text(&'a [u8]),
    /// A number, a literal, or a whole array or object.
    Other(&'a [u8]),
}

impl<'a> Raw<'a> {
    pub fn bytes(self) -> &'a [u8] {
        match self {
            Self::Absent => b"",
            Self::Text(bytes) | Self::Other(bytes) => bytes,
        }
    }

    pub fn text(self) -> Cow<'a, str> {
        let text = crate::text::lossy(self.bytes());
        if text.contains('\\') { unescape(&text).into() } else { text }
    }

    pub fn int(self) -> Option<i64> {
        self.scaled(0)
    }

    /// Microseconds as exact nanoseconds: a float would lose the last digits of a timestamp.
    pub fn microseconds_as_ns(self) -> Option<i64> {
        self.scaled(3)
    }

    fn scaled(self, places: u32) -> Option<i64> {
        let (sign, digits) = self.bytes().strip_prefix(b"-").map_or((1, self.bytes()), |digits| (-1, digits));
        let (mut number, mut decimals) = (0i64, None);
        digits.first()?;
        for byte in digits {
            match (byte, decimals) {
                (b'0'..=b'9', Some(count)) if count == places => {}
                (b'0'..=b'9', _) => {
                    number = number.checked_mul(10)?.checked_add(i64::from(byte - b'0'))?;
                    decimals = decimals.map(|count| count + 1);
                }
                (b'.', None) => decimals = Some(0),
                (b'e' | b'E', _) => {
                    return Some((self.text().parse::<f64>().ok()? * 10f64.powi(places as i32)).round() as i64);
                }
                _ => return None,
            }
        }
        number.checked_mul(sign * 10i64.pow(places - decimals.unwrap_or(0)))
    }
}

fn unescape(text: &str) -> String {
    // In `C:\temp\new.py` nothing was meant as an escape.
    let is_windows_path =
        text.as_bytes().windows(3).any(|part| part[..2] == *b":\\" && part[2].is_ascii_alphanumeric());
    let quoted = format!("\"{}\"", text.replace(|letter: char| letter < ' ', " "));
    serde_json::from_str(&quoted).ok().filter(|_| !is_windows_path).unwrap_or_else(|| text.replace("\\\"", "\""))
}

pub struct Scanner<'a> {
    bytes: &'a [u8],
    pub at: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0 }
    }

    /// The next byte that is not white space, without taking it.
    #[inline]
    pub fn peek(&mut self) -> Result<u8, Stop> {
        loop {
            match *self.bytes.get(self.at).ok_or(Stop::Incomplete)? {
                ..=b' ' => self.at += 1,
                byte => return Ok(byte),
            }
        }
    }

    #[inline]
    pub fn eat(&mut self, byte: u8) -> Result<bool, Stop> {
        let found = self.peek()? == byte;
        self.at += usize::from(found);
        Ok(found)
    }

    #[inline]
    pub fn expect(&mut self, byte: u8) -> Result<(), Stop> {
        self.eat(byte)?.then_some(()).ok_or(Stop::Malformed)
    }

    /// The next key of an object, with its colon; `None` at the closing brace.
    #[inline]
    pub fn key(&mut self) -> Result<Option<&'a [u8]>, Stop> {
        self.eat(b',')?;
        if self.eat(b'}')? {
            return Ok(None);
        }
        let key = self.string()?;
        self.expect(b':')?;
        Ok(Some(key))
    }

    /// A quote ends a string only where JSON could go on after it.
    #[inline]
    fn string(&mut self) -> Result<&'a [u8], Stop> {
        self.expect(b'"')?;
        let start = self.at;
        loop {
            let rest = self.bytes.get(self.at..).ok_or(Stop::Incomplete)?;
            let near = rest.iter().take(24).position(|byte| matches!(byte, b'"' | b'\\'));
            let end = self.at + near.or_else(|| memchr::memchr2(b'"', b'\\', rest)).ok_or(Stop::Incomplete)?;
            self.at = end + 1;
            if self.bytes[end] == b'\\' {
                self.at += 1;
            } else if matches!(self.peek()?, b',' | b':' | b'}' | b']') {
                return Ok(&self.bytes[start..end]);
            }
        }
    }

    #[inline]
    pub fn value(&mut self) -> Result<Raw<'a>, Stop> {
        let first = self.peek()?;
        let start = self.at;
        match first {
            b'"' => return self.string().map(Raw::Text),
            b'{' | b'[' => self.skip_nested()?,
            _ => {
                let ends = |byte: &u8| matches!(byte, b',' | b'}' | b']' | b'"' | b'{' | ..=b' ');
                self.at += self.bytes[start..].iter().position(ends).ok_or(Stop::Incomplete)?;
            }
        }
        (self.at > start).then(|| Raw::Other(&self.bytes[start..self.at])).ok_or(Stop::Malformed)
    }

    fn skip_nested(&mut self) -> Result<(), Stop> {
        // One bit a level, set for an object: a bracket of the wrong kind shows damage before it swallows more events.
        let (mut depth, mut kinds) = (0, 0u128);
        loop {
            match self.peek()? {
                b'"' => {
                    self.string()?;
                    continue;
                }
                b'{' | b'[' if depth == limits::JSON_DEPTH => return Err(Stop::TooDeep),
                open @ (b'{' | b'[') => (depth, kinds) = (depth + 1, kinds << 1 | u128::from(open == b'{')),
                close @ (b'}' | b']') if (close == b'}') != (kinds & 1 == 1) => return Err(Stop::Malformed),
                b'}' | b']' => (depth, kinds) = (depth - 1, kinds >> 1),
                _ => {}
            }
            self.at += 1;
            if depth == 0 {
                return Ok(());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(json: &[u8]) -> Raw<'_> {
        Scanner::new(json).value().unwrap()
    }

    #[test]
    fn timestamps_keep_every_nanosecond() {
        assert_eq!(value(b"1712867402348628.123,").microseconds_as_ns(), Some(1_712_867_402_348_628_123));
        assert_eq!(value(b"-2.5,").microseconds_as_ns(), Some(-2_500));
        assert_eq!(value(b"1.5e3,").microseconds_as_ns(), Some(1_500_000));
        assert_eq!(value(b"0.12345,").microseconds_as_ns(), Some(123));
        assert_eq!(value(b"99999999999999999999,").microseconds_as_ns(), None);
    }

    #[test]
    fn broken_strings_are_read_as_they_were_meant() {
        let cases: [(&[u8], &str); 5] = [
            (br#""a \"b\" \u00b5","#, "a \"b\" µ"),
            (br#""<built-in "x" of y>","#, "<built-in \"x\" of y>"),
            (br#""C:\temp\new.py","#, r"C:\temp\new.py"),
            (b"\"a\x01\nb\",", "a\x01\nb"),
            (b"\"a\xffb\",", "a\u{fffd}b"),
        ];
        for (json, text) in cases {
            assert_eq!(value(json).text(), text);
        }
    }
}
