//! The wall clock.

/// Since 1970.
pub fn now_ms() -> i64 {
    #[cfg(target_arch = "wasm32")]
    return js_sys::Date::now() as i64;
    #[cfg(not(target_arch = "wasm32"))]
    std::time::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as i64)
}

/// ISO 8601 with microseconds, as report.json has it.
pub fn timestamp(ms: i64) -> String {
    let (mut days, in_day) = (ms.max(0) / 86_400_000, ms.max(0) % 86_400_000);
    let (mut year, mut month) = (1970, 0);
    loop {
        let leap = i64::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
        let length = [31, 28 + leap, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31][month];
        if days < length {
            break;
        }
        (days, year, month) = (days - length, year + i64::from(month == 11), (month + 1) % 12);
    }
    let (hour, minute, second) = (in_day / 3_600_000, in_day / 60_000 % 60, in_day / 1000 % 60);
    format!("{year}-{:02}-{:02}T{hour:02}:{minute:02}:{second:02}.{:03}000+00:00", month + 1, days + 1, in_day % 1000)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_leap_day_is_dated() {
        // date -u -d @1709251199
        assert_eq!(super::timestamp(1_709_251_199_250), "2024-02-29T23:59:59.250000+00:00");
    }
}
