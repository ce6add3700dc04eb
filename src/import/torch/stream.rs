//! Feeds the scanner from a stream, one value at a time, so that a file is never held whole.

use std::io::Read;

use super::json::{JsonScanner, ScanStop};
use crate::error::Problem;
use crate::import::limits;

const READ_BYTES: usize = if cfg!(test) { 100 } else { 1 << 20 };

pub struct JsonStream<'a> {
    reader: Box<dyn Read + 'a>,
    buffer: Vec<u8>,
    at: usize,
    /// While set, nothing is discarded: a file that turns out to be a report is needed whole.
    keeps_all: bool,
    has_passed_zeros: bool,
}

impl<'a> JsonStream<'a> {
    pub fn new(reader: Box<dyn Read + 'a>) -> Self {
        Self { reader, buffer: Vec::new(), at: 0, keeps_all: true, has_passed_zeros: false }
    }

    /// Whether every byte so far has been kept, as it is until the first array of events.
    pub fn keeps_all(&self) -> bool {
        self.keeps_all
    }

    pub fn stop_keeping_all(&mut self) {
        self.keeps_all = false;
    }

    /// A lost block of a file reads as zeros. Those can lie inside a string, where no parser stumbles over them.
    pub fn has_passed_zeros(&self) -> bool {
        // One byte is sought several times faster than many, and a sound file has no zero at all.
        let passed = &self.buffer[..self.at];
        let has_run = |first: usize| memchr::memmem::find(&passed[first..], &[0; 16]).is_some();
        self.has_passed_zeros || memchr::memchr(0, passed).is_some_and(has_run)
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.buffer
    }

    /// Runs `parse` on the bytes ahead, again with more of them if it needs more. They are used up if it succeeds.
    /// `ScanStop::Incomplete` from here means that the file has ended.
    #[inline]
    pub fn take<T>(
        &mut self,
        mut parse: impl FnMut(&mut JsonScanner) -> Result<T, ScanStop>,
    ) -> Result<Result<T, ScanStop>, Problem> {
        loop {
            let mut scanner = JsonScanner::new(&self.buffer[self.at..]);
            match parse(&mut scanner) {
                Ok(value) => {
                    self.at += scanner.at;
                    return Ok(Ok(value));
                }
                Err(ScanStop::TooDeep) => {
                    return Err(Problem::OverLimit(format!(
                        "its JSON nests more than {} levels deep",
                        limits::JSON_DEPTH
                    )));
                }
                Err(ScanStop::Incomplete) if self.refill()? => {}
                Err(stop) => return Ok(Err(stop)),
            }
        }
    }

    /// Reads more of the file, and says whether there was any.
    fn refill(&mut self) -> Result<bool, Problem> {
        if self.keeps_all {
            self.check_size(limits::REPORT_BYTES, "JSON that is no trace")?;
        } else {
            self.has_passed_zeros = self.has_passed_zeros();
            self.buffer.drain(..self.at);
            self.at = 0;
            self.check_size(limits::JSON_VALUE_BYTES, "one event")?;
        }
        // Doubling keeps the cost of scanning a long value again and again linear.
        let most = if self.keeps_all { limits::REPORT_BYTES } else { limits::JSON_VALUE_BYTES };
        let wanted = READ_BYTES.max(self.buffer.len() - self.at).min(most + 1 - self.buffer.len());
        self.buffer.reserve(wanted);
        Ok(self.reader.by_ref().take(wanted as u64).read_to_end(&mut self.buffer)? > 0)
    }

    fn check_size(&self, most_bytes: usize, what: &str) -> Result<(), Problem> {
        if self.buffer.len() > most_bytes {
            return Err(Problem::OverLimit(format!("{what} may take {} MiB at most", most_bytes >> 20)));
        }
        Ok(())
    }

    /// Skips a malformed event, up to the next thing that begins like one, and says whether there is any.
    pub fn skip_to_next_event(&mut self) -> Result<bool, Problem> {
        const FIRST_KEYS: [&[u8]; 6] = [b"\"ph\"", b"\"name\"", b"\"cat\"", b"\"pid\"", b"\"ts\"", b"\"args\""];
        const LOOK_AHEAD: usize = 64;
        let mut has_more = true;
        // The brace that opens the malformed event itself must not count.
        let mut is_inside_event = false;
        loop {
            if has_more && self.buffer.len() - self.at < LOOK_AHEAD {
                has_more = self.refill()?;
                continue;
            }
            let Some((byte, rest)) = self.buffer[self.at..].split_first() else { return Ok(false) };
            let ahead = rest[..rest.len().min(LOOK_AHEAD)].trim_ascii_start();
            if *byte == b'{' && is_inside_event && FIRST_KEYS.iter().any(|key| ahead.starts_with(key)) {
                return Ok(true);
            }
            is_inside_event |= !byte.is_ascii_whitespace() && *byte != b',';
            self.at += 1;
        }
    }
}
