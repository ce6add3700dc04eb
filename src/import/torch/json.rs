//! A forgiving JSON scanner. Profilers write raw control characters, lone backslashes, stray quotes and invalid UTF-8,
//! any of which makes a strict parser give up on the whole file.

use std::borrow::Cow;

use crate::import::limits;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ScanStop {
    /// The bytes ran out; more may follow.
    Incomplete,
    Malformed,
    TooDeep,
}

/// A value, still as it stands in the file.
#[derive(Clone, Copy, Debug, Default)]
pub enum RawValue<'a> {
    #[default]
    Absent,
    /// What stands between the quotes.
    Text(&'a [u8]),
    /// A number, a literal, or a whole array or object.
    Other(&'a [u8]),
}

impl<'a> RawValue<'a> {
    pub fn bytes(self) -> &'a [u8] {
        match self {
            Self::Absent => b"",
            Self::Text(bytes) | Self::Other(bytes) => bytes,
        }
    }

    pub fn text(self) -> Cow<'a, str> {
        let text = String::from_utf8_lossy(self.bytes());
        if text.contains('\\') { unescape(&text).into() } else { text }
    }

    pub fn int(self) -> Option<i64> {
        self.scaled(0)
    }

    /// Microseconds as exact nanoseconds: a float would lose the last digits of a timestamp.
    pub fn microseconds_as_ns(self) -> Option<i64> {
        self.scaled(3)
    }

    /// The number times ten to the power of `places`. Further decimals are cut off.
    fn scaled(self, places: u32) -> Option<i64> {
        let unsigned = self.bytes().strip_prefix(b"-");
        let sign = if unsigned.is_some() { -1 } else { 1 };
        let digits = unsigned.unwrap_or(self.bytes());
        if digits.is_empty() {
            return None;
        }
        let mut number = 0i64;
        let mut rest = digits;
        while let [digit @ b'0'..=b'9', after @ ..] = rest {
            number = with_digit(number, digit - b'0')?;
            rest = after;
        }
        rest = rest.strip_prefix(b".").unwrap_or(rest);
        for _ in 0..places {
            let digit = rest.split_first().filter(|(digit, _)| digit.is_ascii_digit());
            number = with_digit(number, digit.map_or(0, |(digit, _)| digit - b'0'))?;
            rest = digit.map_or(rest, |(_, after)| after);
        }
        match rest.iter().find(|byte| !byte.is_ascii_digit()) {
            None => Some(sign * number),
            Some(b'e' | b'E') => {
                let float: f64 = self.text().parse().ok()?;
                Some((float * 10f64.powi(places as i32)).round() as i64)
            }
            Some(_) => None,
        }
    }
}

/// WebAssembly has no instruction for `checked_mul` of 64 bits.
#[inline(always)]
fn with_digit(number: i64, digit: u8) -> Option<i64> {
    (number < i64::MAX / 10).then(|| number * 10 + i64::from(digit))
}

/// Decodes JSON's escapes. A string that is not valid JSON, such as `C:\Users\new.py`, was never escaped by its
/// writer, so it stays as it is.
fn unescape(text: &str) -> String {
    let quoted = format!("\"{}\"", text.replace(|letter: char| letter < ' ', " "));
    serde_json::from_str(&quoted).unwrap_or_else(|_| text.into())
}

/// Most strings end within a word or two, where a call of `memchr` costs more than the search.
#[inline(always)]
fn find_quote_or_backslash(bytes: &[u8]) -> Option<usize> {
    find_in_first_words(bytes).or_else(|| memchr::memchr2(b'"', b'\\', bytes))
}

#[inline(always)]
fn find_in_first_words(bytes: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    const SHORT_WORDS: usize = 3;
    let (words, _) = bytes.as_chunks();
    for (index, word) in words.iter().take(SHORT_WORDS).enumerate() {
        // The lowest byte that equals `wanted` is the lowest to get its top bit set.
        let marks = |wanted: u8| {
            let differences = u64::from_le_bytes(*word) ^ (ONES * u64::from(wanted));
            differences.wrapping_sub(ONES) & !differences & (ONES << 7)
        };
        let marked = marks(b'"') | marks(b'\\');
        if marked != 0 {
            return Some(8 * index + marked.trailing_zeros() as usize / 8);
        }
    }
    None
}

pub struct JsonScanner<'a> {
    bytes: &'a [u8],
    pub at: usize,
}

impl<'a> JsonScanner<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0 }
    }

    /// The next byte that is not white space, without taking it.
    #[inline(always)]
    pub fn peek(&mut self) -> Result<u8, ScanStop> {
        loop {
            match *self.bytes.get(self.at).ok_or(ScanStop::Incomplete)? {
                ..=b' ' => self.at += 1,
                byte => return Ok(byte),
            }
        }
    }

    /// Takes `byte` if it comes next, and says whether it did.
    #[inline(always)]
    pub fn eat(&mut self, byte: u8) -> Result<bool, ScanStop> {
        let found = self.peek()? == byte;
        self.at += usize::from(found);
        Ok(found)
    }

    #[inline(always)]
    pub fn expect(&mut self, byte: u8) -> Result<(), ScanStop> {
        if self.eat(byte)? { Ok(()) } else { Err(ScanStop::Malformed) }
    }

    /// The next key of an object, with its colon; `None` at the closing brace.
    #[inline(always)]
    pub fn key(&mut self) -> Result<Option<&'a [u8]>, ScanStop> {
        self.eat(b',')?;
        if self.eat(b'}')? {
            return Ok(None);
        }
        let key = self.string()?;
        self.expect(b':')?;
        Ok(Some(key))
    }

    /// Takes the next member of an object if it begins with `key`, which has its quotes and its colon.
    #[inline(always)]
    pub fn member_if_next<const LENGTH: usize>(
        &mut self,
        key: &[u8; LENGTH],
        value: &mut RawValue<'a>,
    ) -> Result<(), ScanStop> {
        let start = self.at;
        self.eat(b',')?;
        self.peek()?;
        if self.bytes[self.at..].first_chunk() == Some(key) {
            self.at += LENGTH;
            *value = self.value()?;
        } else {
            self.at = start;
        }
        Ok(())
    }

    /// Most strings are short and plain, and are read here without a call.
    #[inline(always)]
    fn string(&mut self) -> Result<&'a [u8], ScanStop> {
        self.expect(b'"')?;
        let rest = &self.bytes[self.at..];
        if let Some(length) = find_in_first_words(rest)
            && let Some((text, [b'"', b':' | b',', ..])) = rest.split_at_checked(length)
        {
            self.at += length + 1;
            return Ok(text);
        }
        self.rest_of_string()
    }

    /// A quote ends a string only where JSON could go on after it.
    #[inline(never)]
    fn rest_of_string(&mut self) -> Result<&'a [u8], ScanStop> {
        let start = self.at;
        loop {
            let rest = self.bytes.get(self.at..).ok_or(ScanStop::Incomplete)?;
            let end = self.at + find_quote_or_backslash(rest).ok_or(ScanStop::Incomplete)?;
            self.at = end + 1;
            if self.bytes[end] == b'\\' {
                self.at += 1;
            } else if matches!(self.peek()?, b',' | b':' | b'}' | b']') {
                return Ok(&self.bytes[start..end]);
            }
        }
    }

    #[inline(always)]
    pub fn value(&mut self) -> Result<RawValue<'a>, ScanStop> {
        let first = self.peek()?;
        let start = self.at;
        match first {
            b'"' => return self.string().map(RawValue::Text),
            b'{' | b'[' => self.skip_nested()?,
            _ => {
                let ends = |byte: &u8| matches!(byte, b',' | b'}' | b']' | b'"' | b'{' | ..=b' ');
                self.at += self.bytes[start..].iter().position(ends).ok_or(ScanStop::Incomplete)?;
            }
        }
        if self.at == start {
            return Err(ScanStop::Malformed);
        }
        Ok(RawValue::Other(&self.bytes[start..self.at]))
    }

    /// Skips the rest of an object if that plainly has no other inside it, and says whether it did.
    pub fn skip_flat_object(&mut self) -> bool {
        let rest = &self.bytes[self.at..];
        let Some(end) = memchr::memchr3(b'}', b'{', b'\\', rest) else { return false };
        let is_its_end = rest[end] == b'}' && memchr::memchr_iter(b'"', &rest[..end]).count().is_multiple_of(2);
        if is_its_end {
            self.at += end + 1;
        }
        is_its_end
    }

    fn skip_nested(&mut self) -> Result<(), ScanStop> {
        let mut depth = 0;
        // Each open level has a bit, which is set for an object. A closing bracket of the wrong kind then shows damage
        // before it swallows more events.
        let mut object_bits = 0u128;
        loop {
            match self.peek()? {
                b'"' => {
                    self.string()?;
                    continue;
                }
                b'{' | b'[' if depth == limits::JSON_DEPTH => return Err(ScanStop::TooDeep),
                open @ (b'{' | b'[') => {
                    depth += 1;
                    object_bits = object_bits << 1 | u128::from(open == b'{');
                }
                close @ (b'}' | b']') => {
                    let is_in_object = object_bits & 1 == 1;
                    if is_in_object != (close == b'}') {
                        return Err(ScanStop::Malformed);
                    }
                    depth -= 1;
                    object_bits >>= 1;
                }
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

    fn value(json: &[u8]) -> RawValue<'_> {
        JsonScanner::new(json).value().unwrap()
    }

    #[test]
    fn timestamps_keep_every_nanosecond() {
        assert_eq!(value(b"1712867402348628.123,").microseconds_as_ns(), Some(1_712_867_402_348_628_123));
        assert_eq!(value(b"-2.5,").microseconds_as_ns(), Some(-2_500));
        assert_eq!(value(b"1.5e3,").microseconds_as_ns(), Some(1_500_000));
        assert_eq!(value(b"7,").microseconds_as_ns(), Some(7_000));
        assert_eq!([value(b"1.2.3,"), value(b"12x,"), value(b"-,")].map(RawValue::microseconds_as_ns), [None; 3]);
        assert_eq!(value(b"0.12345,").microseconds_as_ns(), Some(123));
        assert_eq!(value(b"99999999999999999999,").microseconds_as_ns(), None);
    }

    #[test]
    fn the_first_quote_or_backslash_is_found_at_any_place_among_any_bytes() {
        for filler in (0..=u8::MAX).filter(|byte| !b"\"\\".contains(byte)) {
            for (place, wanted) in (0..40).zip(b"\"\\\\".iter().cycle()) {
                let bytes = [vec![filler; place], vec![*wanted, filler, b'"'], vec![filler; 9]].concat();
                assert_eq!(find_quote_or_backslash(&bytes), Some(place));
                assert_eq!(find_quote_or_backslash(&bytes[..place]), None);
            }
        }
    }

    #[test]
    fn only_a_plainly_flat_object_is_skipped_at_once() {
        let skipped = |json: &[u8]| {
            let mut scanner = JsonScanner::new(json);
            (scanner.skip_flat_object(), scanner.at)
        };
        assert_eq!(skipped(br#""a": 1, "b": "c"}, "#), (true, 17));
        for json in [&br#""a": "}"}"#[..], br#""a": {}}"#, br#""a": "\"}"}"#, br#""a": 1"#] {
            assert_eq!(skipped(json), (false, 0));
        }
    }

    #[test]
    fn an_expected_member_is_taken_only_if_it_comes_next() {
        let mut scanner = JsonScanner::new(br#" "ts": 5, "tsx": 6, "dur": 7}"#);
        let [mut start, mut duration] = [RawValue::Absent; 2];
        scanner.member_if_next(br#""ts":"#, &mut start).unwrap();
        scanner.member_if_next(br#""ts":"#, &mut start).unwrap();
        scanner.member_if_next(br#""dur":"#, &mut duration).unwrap();
        assert_eq!([start.int(), duration.int()], [Some(5), None]);
        assert_eq!(scanner.key(), Ok(Some(&b"tsx"[..])));
    }

    #[test]
    fn valid_escapes_are_decoded_even_after_a_colon() {
        assert_eq!(value(br#""phase:\u89e3\u7801","#).text(), "phase:解码");
        assert_eq!(value(br#""a:\tb \ud83d\ude00","#).text(), "a:\tb 😀");
        assert_eq!(value(br#""C:\\temp\\new.py","#).text(), r"C:\temp\new.py");
    }

    #[test]
    fn broken_strings_are_read_as_they_were_meant() {
        let cases: [(&[u8], &str); 5] = [
            (br#""a \"b\" \u00b5","#, "a \"b\" µ"),
            (br#""<built-in "x" of y>","#, "<built-in \"x\" of y>"),
            (br#""C:\Users\new.py","#, r"C:\Users\new.py"),
            (b"\"a\x01\nb\",", "a\x01\nb"),
            (b"\"a\xffb\",", "a\u{fffd}b"),
        ];
        for (json, text) in cases {
            assert_eq!(value(json).text(), text);
        }
    }
}
