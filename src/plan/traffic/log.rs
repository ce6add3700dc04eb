//! The part of a request log that a scenario keeps: times and counts of tokens, and nothing else.

use std::fmt;

use crate::knowledge::units::Seconds;

/// The log travels in a link, so only so many of its requests are kept.
const MOST_ENTRIES: usize = 2000;
/// Fewer requests than this say nothing of a tail.
const LEAST_ENTRIES: usize = 10;
/// The form accepts no longer prompt or output than these.
pub(super) const MOST_INPUT_TOKENS: u32 = 10_000_000;
pub(super) const MOST_OUTPUT_TOKENS: u32 = 1_000_000;
/// These are among the few characters that a link does not escape.
const BETWEEN_ENTRIES: char = '_';
const BETWEEN_NUMBERS: char = '.';

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LogEntry {
    /// In a log with no times, all are zero.
    pub at_ms: u64,
    pub input: u32,
    pub output: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RequestLog {
    /// These are in the order of their arrival, and the first is at zero.
    entries: Vec<LogEntry>,
    /// How many requests the file had.
    pub total: u64,
}

/// The run of `MOST_ENTRIES` requests with the most tokens per second.
fn busiest_stretch(entries: &[LogEntry]) -> &[LogEntry] {
    let tokens = |entry: &LogEntry| u64::from(entry.input + entry.output);
    let mut in_stretch: u64 = entries.iter().take(MOST_ENTRIES - 1).map(tokens).sum();
    let mut busiest = entries;
    let mut highest_rate = 0.0;
    for stretch in entries.windows(MOST_ENTRIES) {
        let [first, .., last] = stretch else { continue };
        in_stretch += tokens(last);
        let rate = in_stretch as f64 / (last.at_ms - first.at_ms).max(1) as f64;
        if rate > highest_rate {
            highest_rate = rate;
            busiest = stretch;
        }
        in_stretch -= tokens(first);
    }
    busiest
}

impl RequestLog {
    /// Keeps the busiest stretch of a long log, or an even sample if it has no times. The error is a clause.
    pub(super) fn new(mut entries: Vec<LogEntry>) -> Result<Self, String> {
        let total = entries.len();
        if total < LEAST_ENTRIES {
            return Err(format!("it has {total} requests with lengths, and {LEAST_ENTRIES} is the least"));
        }
        entries.sort_by_key(|entry| entry.at_ms);
        let has_times = entries[0].at_ms != entries[total - 1].at_ms;
        let mut kept = if has_times {
            busiest_stretch(&entries).to_vec()
        } else {
            entries.into_iter().step_by(total.div_ceil(MOST_ENTRIES)).collect()
        };
        let start_ms = kept[0].at_ms;
        for entry in &mut kept {
            entry.at_ms -= start_ms;
        }
        Ok(Self { entries: kept, total: total as u64 })
    }

    /// Reads what `Display` writes. Returns `None` if it was cut short or edited.
    pub fn from_text(text: &str) -> Option<Self> {
        let numbers = |part: &str| part.split(BETWEEN_NUMBERS).map(str::parse).collect::<Result<Vec<u64>, _>>().ok();
        let mut parts: Vec<_> = text.split(BETWEEN_ENTRIES).collect();
        let [kept, total] = numbers(parts.pop()?)?[..] else { return None };
        let mut entries = Vec::new();
        let mut at_ms: u64 = 0;
        for part in parts {
            let [gap_ms, input, output] = numbers(part)?[..] else { return None };
            if !(1..=MOST_INPUT_TOKENS.into()).contains(&input) || !(1..=MOST_OUTPUT_TOKENS.into()).contains(&output) {
                return None;
            }
            at_ms = at_ms.checked_add(gap_ms)?;
            entries.push(LogEntry { at_ms, input: input as u32, output: output as u32 });
        }
        if entries.len() as u64 != kept {
            return None;
        }
        Some(Self { total, ..Self::new(entries).ok()? })
    }

    pub fn entries(&self) -> &[LogEntry] {
        &self.entries
    }

    fn mean_gap_ms(&self) -> f64 {
        self.entries.last().map_or(0.0, |last| last.at_ms as f64) / (self.entries.len() - 1) as f64
    }

    /// Returns `None` for a log with no times.
    pub fn requests_per_s(&self) -> Option<f64> {
        let gap = Seconds::from_ms(self.mean_gap_ms());
        (gap > Seconds::ZERO).then(|| 1.0 / gap.0)
    }

    /// When the request of this number arrives, in mean gaps from the first, if the log repeats without end.
    pub(super) fn moment(&self, number: u64) -> f64 {
        let position = number % self.entries.len() as u64;
        let at_ms = self.entries.get(position as usize).map_or(0, |entry| entry.at_ms);
        (number - position) as f64 + at_ms as f64 / self.mean_gap_ms().max(f64::MIN_POSITIVE)
    }

    /// The mean is rounded, as the form takes whole numbers.
    pub fn mean(&self, tokens: fn(&LogEntry) -> u32) -> f64 {
        (self.entries.iter().map(|entry| f64::from(tokens(entry))).sum::<f64>() / self.entries.len() as f64).round()
    }

    pub fn longest(&self, tokens: fn(&LogEntry) -> u32) -> f64 {
        self.entries.iter().map(tokens).max().unwrap_or_default().into()
    }
}

/// Each entry is its gap from the one before, then its lengths. The counts come last, so that a cut shows.
impl fmt::Display for RequestLog {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut before_ms = 0;
        for &LogEntry { at_ms, input, output } in &self.entries {
            write!(out, "{}{BETWEEN_NUMBERS}{input}{BETWEEN_NUMBERS}{output}{BETWEEN_ENTRIES}", at_ms - before_ms)?;
            before_ms = at_ms;
        }
        write!(out, "{}{BETWEEN_NUMBERS}{}", self.entries.len(), self.total)
    }
}
