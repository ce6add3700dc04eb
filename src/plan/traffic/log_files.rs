//! Reads request logs: CSV and JSON lines, and the detailed results of vLLM's and SGLang's benchmarks.
//!
//! Errors are clauses that say what is wrong with the file.

use std::ops::Range;

use jiff::tz::Offset;
use jiff::{Timestamp, civil};
use serde_json::Value;

use super::log::{LogEntry, MOST_INPUT_TOKENS, MOST_OUTPUT_TOKENS, RequestLog};
use crate::knowledge::units::Seconds;
use crate::text::quoted;

/// Names are compared in lower case, and by their letters alone.
const INPUT_NAMES: &str = "contexttokens inputlength inputlen inputlens inputtokens prompttokens promptlen \
    requesttokens numprefilltokens isl";
const OUTPUT_NAMES: &str = "generatedtokens outputlength outputlen outputlens outputtokens completiontokens \
    expectedoutputlen responsetokens numdecodetokens osl";
const TIME_NAMES: &str = "timestamp timestampms time times timems starttime starttimes arrival arrivaltime arrivedat";
/// Mooncake's traces call their prompts this, and their `timestamp` is in milliseconds.
const MOONCAKE_INPUT: &str = "inputlength";
/// As seconds since 1970, this is thousands of years away, so such a time is in a finer unit.
const LATEST_SECONDS: f64 = 1e11;
/// A spreadsheet counts days since 1900, so these are its dates from 2010 to 2060.
const SPREADSHEET_DAYS: Range<f64> = 40_179.0..58_441.0;
const DAYS_IN_A_YEAR: f64 = 366.0;
/// A column of this name, such as `time_s`, is known to be in seconds.
const TIME_IN_SECONDS: &str = "times";
const DELIMITERS: [u8; 3] = *b",;\t";
/// A title or notes may stand above the header.
const MOST_ROWS_TO_HEADER: usize = 20;

fn letters(name: &str) -> String {
    name.to_lowercase().replace(|letter: char| !letter.is_alphabetic(), "")
}

/// What the file calls the three values of a request.
struct LogColumns {
    input: String,
    output: String,
    time: Option<String>,
    is_in_ms: bool,
}

impl LogColumns {
    fn find(names: &[&str]) -> Option<Self> {
        let named = |known: &str| {
            let found = names.iter().find(|name| known.split_whitespace().any(|word| word == letters(name)));
            found.map(|name| (*name).to_owned())
        };
        let input = named(INPUT_NAMES)?;
        let time = named(TIME_NAMES);
        let is_in_ms = match time.as_deref().map(letters) {
            Some(time) => time.ends_with("ms") || (time == "timestamp" && letters(&input) == MOONCAKE_INPUT),
            None => false,
        };
        Some(Self { input, output: named(OUTPUT_NAMES)?, time, is_in_ms })
    }

    fn of_object(json: &Value) -> Option<Self> {
        Self::find(&json.as_object()?.keys().map(String::as_str).collect::<Vec<_>>())
    }

    /// A request that failed has no tokens, and gives `None`.
    fn entry(&self, number: usize, value_of: &dyn Fn(&str) -> String) -> Result<Option<LogEntry>, String> {
        let refusal = |column: &str, wanted: &str| match value_of(column).as_str() {
            "" => format!("the {} of request {number} is blank", quoted(column)),
            value => format!("the {} of request {number} is {}, which is not {wanted}", quoted(column), quoted(value)),
        };
        let tokens = |column: &str, most: u32| match value_of(column).parse::<f64>() {
            // Much of Europe writes twelve hundred as 1.200, so a fraction is not rounded.
            Ok(tokens) if (0.0..=most.into()).contains(&tokens) && tokens.fract() == 0.0 => Ok(tokens as u32),
            _ => Err(refusal(column, "a count of tokens")),
        };
        let input = tokens(&self.input, MOST_INPUT_TOKENS)?;
        let output = tokens(&self.output, MOST_OUTPUT_TOKENS)?;
        let time = match &self.time {
            Some(column) => self
                .time_in(&value_of(column))
                .ok_or_else(|| refusal(column, "a time such as 12.5 or 2024-05-10 18:15:46"))?,
            None => Seconds::ZERO,
        };
        Ok((input > 0 && output > 0).then_some(LogEntry { at_ms: time.ms().round() as u64, input, output }))
    }

    fn time_in(&self, text: &str) -> Option<Seconds> {
        let Ok(number) = text.parse::<f64>() else { return date_and_time(text) };
        if !number.is_finite() || number < 0.0 {
            return None;
        }
        let mut time = if self.is_in_ms { Seconds::from_ms(number) } else { Seconds(number) };
        while time.0 > LATEST_SECONDS {
            time = Seconds::from_ms(time.0);
        }
        Some(time)
    }

    /// Dates that a spreadsheet saved as days would pass for seconds, and give a rate 86,400 times too high.
    fn refuse_days(&self, entries: Vec<LogEntry>) -> Result<Vec<LogEntry>, String> {
        let times = || entries.iter().map(|entry| Seconds::from_ms(entry.at_ms as f64).0);
        let spread = times().fold(f64::MIN, f64::max) - times().fold(f64::MAX, f64::min);
        let may_be_days =
            (0.0..DAYS_IN_A_YEAR).contains(&spread) && times().all(|time| SPREADSHEET_DAYS.contains(&time));
        match &self.time {
            Some(column) if may_be_days && !self.is_in_ms && letters(column) != TIME_IN_SECONDS => Err(format!(
                "its {} may be in seconds or in a spreadsheet's days. For seconds, name the column `time_s`; for \
                 dates, save them as 2024-05-10 18:15:46",
                quoted(column)
            )),
            _ => Ok(entries),
        }
    }
}

/// Reads a text such as `2023-11-16 18:15:46.68059`. Only differences matter, so UTC serves where no offset is given.
fn date_and_time(text: &str) -> Option<Seconds> {
    // Without seconds, a whole minute's requests would seem to come at once.
    if text.as_bytes().get("2023-11-16 18:15".len()) != Some(&b':') {
        return None;
    }
    let in_utc = |_| Offset::UTC.to_timestamp(text.parse::<civil::DateTime>()?);
    Some(Seconds(text.parse::<Timestamp>().or_else(in_utc).ok()?.as_duration().as_secs_f64()))
}

fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

/// Returns `None` for a file that is no request log.
pub fn read_log(text: &str) -> Option<Result<RequestLog, String>> {
    let entries = if text.trim_start().starts_with(['{', '[']) {
        from_json(text)?
    } else {
        DELIMITERS.into_iter().find_map(|delimiter| from_csv(text, delimiter))?
    };
    Some(entries.and_then(RequestLog::new))
}

fn from_csv(text: &str, delimiter: u8) -> Option<Result<Vec<LogEntry>, String>> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);
    // Text in memory has no read errors, and rows may be of any length, so no record is lost here.
    let records = builder.from_reader(text.as_bytes()).into_records().flatten();
    let mut records = records.filter(|record| record.iter().any(|field| !field.is_empty()));
    let (columns, header) = records
        .by_ref()
        .take(MOST_ROWS_TO_HEADER)
        .find_map(|record| Some((LogColumns::find(&record.iter().collect::<Vec<_>>())?, record)))?;
    let entry = |(index, record): (usize, csv::StringRecord)| {
        let value_of = |column: &str| {
            let position = header.iter().position(|name| name == column);
            position.and_then(|position| record.get(position)).unwrap_or_default().to_owned()
        };
        columns.entry(index + 1, &value_of).transpose()
    };
    let entries: Result<_, _> = records.enumerate().filter_map(entry).collect();
    Some(entries.and_then(|entries| columns.refuse_days(entries)))
}

/// The file is one object for each request, a list of those, or one object with a list for each value.
fn from_json(text: &str) -> Option<Result<Vec<LogEntry>, String>> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let first = values.next()?.ok()?;
    let columns = LogColumns::of_object(first.get(0).unwrap_or(&first))?;
    if let Some(inputs) = first[&columns.input].as_array() {
        let entry = |index: usize| columns.entry(index + 1, &|column| text_of(&first[column][index])).transpose();
        return Some((0..inputs.len()).filter_map(entry).collect());
    }
    let leading = match first {
        Value::Array(requests) => requests,
        request => vec![request],
    };
    let entry = |(index, request): (usize, serde_json::Result<Value>)| match request {
        Ok(request) => columns.entry(index + 1, &|column| text_of(&request[column])).transpose(),
        Err(error) => Some(Err(format!("request {} is not valid JSON ({error})", index + 1))),
    };
    Some(leading.into_iter().map(Ok).chain(values).enumerate().filter_map(entry).collect())
}
