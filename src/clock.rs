//! The wall clock.

use jiff::Timestamp;
use jiff::tz::Offset;

/// Milliseconds since 1970. The standard clock panics in a browser.
pub fn now_ms() -> i64 {
    #[cfg(target_arch = "wasm32")]
    return js_sys::Date::now() as i64;
    #[cfg(not(target_arch = "wasm32"))]
    std::time::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as i64)
}

/// Writes ISO 8601 with microseconds, as report.json has it. A clock that is out of range reads as 1970.
pub fn timestamp(ms: i64) -> String {
    let moment = Timestamp::from_millisecond(ms.max(0)).unwrap_or(Timestamp::UNIX_EPOCH);
    format!("{:.6}", moment.display_with_offset(Offset::UTC))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_leap_day_is_dated() {
        // date -u -d @1709251199
        assert_eq!(super::timestamp(1_709_251_199_250), "2024-02-29T23:59:59.250000+00:00");
    }

    #[test]
    fn a_whole_second_keeps_its_six_decimals() {
        assert_eq!(super::timestamp(0), "1970-01-01T00:00:00.000000+00:00");
    }
}
