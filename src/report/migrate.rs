//! Brings a saved report of any earlier format version up to today's. docs/report-format.md says how to add a step.

use serde_json::Value;

use crate::error::Problem;

/// Rewrites a report of one version as one of the next. The report comes from a file, so any key may be missing or of
/// another type: a step leaves alone what it does not recognise, and reading the result then says what is wrong.
type Migration = fn(&mut Value);

/// The first leads from version 1 to version 2, and so on. A step that has been released never changes.
const MIGRATIONS: &[Migration] = &[];

const FIRST_VERSION: u64 = 1;

/// The version that is written today. It rises by adding a migration, and in no other way.
pub const FORMAT_VERSION: u64 = FIRST_VERSION + MIGRATIONS.len() as u64;

/// JSON without a version, such as a report of the original tool, comes back as it is.
pub fn migrate(report: Value) -> Result<Value, Problem> {
    apply(MIGRATIONS, report)
}

fn apply(migrations: &[Migration], mut report: Value) -> Result<Value, Problem> {
    let Some(saved_version) = report["format_version"].as_u64() else { return Ok(report) };
    if saved_version > FIRST_VERSION + migrations.len() as u64 {
        return Err(Problem::NewerReport(saved_version));
    }
    for (from_version, migration) in (FIRST_VERSION..).zip(migrations) {
        if from_version >= saved_version {
            migration(&mut report);
            report["format_version"] = (from_version + 1).into();
        }
    }
    Ok(report)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Version 2 turns `seconds` into `ms`, and version 3 turns `ms` into `us`.
    const TWO_STEPS: &[Migration] =
        &[|report| to_smaller_unit(report, "seconds", "ms"), |report| to_smaller_unit(report, "ms", "us")];

    fn to_smaller_unit(report: &mut Value, old_key: &str, new_key: &str) {
        let old = report.as_object_mut().unwrap().remove(old_key).unwrap();
        report[new_key] = json!(old.as_u64().unwrap() * 1000);
    }

    #[test]
    fn each_version_takes_the_steps_after_it_in_order() {
        let newest = json!({ "format_version": 3, "us": 2_000_000 });
        let older = [json!({ "format_version": 1, "seconds": 2 }), json!({ "format_version": 2, "ms": 2000 })];
        for saved in older.iter().chain([&newest]) {
            assert_eq!(apply(TWO_STEPS, saved.clone()).unwrap(), newest);
        }
    }

    #[test]
    fn a_later_version_is_refused() {
        assert!(matches!(apply(TWO_STEPS, json!({ "format_version": 4 })), Err(Problem::NewerReport(4))));
        assert!(migrate(json!({ "format_version": FORMAT_VERSION })).is_ok());
        assert!(migrate(json!({ "format_version": FORMAT_VERSION + 1 })).is_err());
    }

    #[test]
    fn json_without_a_version_is_left_alone() {
        for json in [json!({ "seconds": 2 }), json!({ "format_version": "1" }), json!([1])] {
            assert_eq!(apply(TWO_STEPS, json.clone()).unwrap(), json);
        }
    }
}
