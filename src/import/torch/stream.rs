//! Feeds the scanner from a stream, one value at a time, so that a file is never held whole.

use std::io::Read;

use super::json::{Scanner, Stop};
use crate::error::Problem;
use crate::import::limits;

const READ_BYTES: usize = if cfg!(test) { 100 } else { 1 << 20 };

pub struct Stream<'a> {
    reader: Box<dyn Read + 'a>,
    buffer: Vec<u8>,
    at: usize,
    /// While set, nothing is discarded: a file that turns out to be a report is needed whole.
    pub keeps_all: bool,
}

impl<'a> Stream<'a> {
    pub fn new(reader: Box<dyn Read + 'a>) -> Self {
        Self { reader, buffer: Vec::new(), at: 0, keeps_all: true }
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.buffer
    }

    /// Runs `parse` on the bytes ahead, again with more of them if it needs more. They are used up if it succeeds.
    /// `Stop::Incomplete` from here means that the file has ended.
    #[inline]
    pub fn take<T>(
        &mut self,
        mut parse: impl FnMut(&mut Scanner) -> Result<T, Stop>,
    ) -> Result<Result<T, Stop>, Problem> {
        loop {
            let mut scanner = Scanner::new(&self.buffer[self.at..]);
            match parse(&mut scanner) {
                Ok(value) => {
                    self.at += scanner.at;
                    return Ok(Ok(value));
                }
                Err(Stop::TooDeep) => {
                    return Err(Problem::OverLimit(format!(
                        "its JSON nests more than {} levels deep",
                        limits::JSON_DEPTH
                    )));
                }
                Err(Stop::Incomplete) if self.refill()? => {}
                Err(stop) => return Ok(Err(stop)),
            }
        }
    }

    fn refill(&mut self) -> Result<bool, Problem> {
        if !self.keeps_all {
            self.buffer.drain(..self.at);
            self.at = 0;
        }
        let (limit, what) = if self.keeps_all {
            (limits::REPORT_BYTES, "JSON that is no trace")
        } else {
            (limits::JSON_VALUE_BYTES, "one event")
        };
        if self.buffer.len() > limit {
            return Err(Problem::OverLimit(format!("{what} may take {} MiB at most", limit >> 20)));
        }
        // Doubling keeps the cost of scanning a long value again and again linear.
        let wanted = READ_BYTES.max(self.buffer.len() - self.at);
        self.buffer.reserve(wanted);
        Ok(self.reader.by_ref().take(wanted as u64).read_to_end(&mut self.buffer)? > 0)
    }

    /// Skips a malformed event, up to the next thing that begins like one. False when there is none.
    pub fn resynchronise(&mut self) -> Result<bool, Problem> {
        const FIRST_KEYS: [&[u8]; 6] = [b"\"ph\"", b"\"name\"", b"\"cat\"", b"\"pid\"", b"\"ts\"", b"\"args\""];
        const LOOK_AHEAD: usize = 64;
        let mut has_more = true;
        let mut is_first = true;
        loop {
            if has_more && self.buffer.len() - self.at < LOOK_AHEAD {
                has_more = self.refill()?;
                continue;
            }
            let Some((byte, rest)) = self.buffer[self.at..].split_first() else { return Ok(false) };
            let ahead = rest[..rest.len().min(LOOK_AHEAD)].trim_ascii_start();
            if *byte == b'{' && !std::mem::take(&mut is_first) && FIRST_KEYS.iter().any(|key| ahead.starts_with(key)) {
                return Ok(true);
            }
            is_first &= byte.is_ascii_whitespace() || *byte == b',';
            self.at += 1;
        }
    }
}
