"""Repeats an export's CPU samples, call chains and switches as often as its kernels have been repeated.

Usage: tile_samples.py EXPORT REPEATS
"""

import sqlite3
import sys

TABLES = ["COMPOSITE_EVENTS", "SAMPLING_CALLCHAINS", "SCHED_EVENTS"]


def main(path: str, repeats: int) -> None:
    export = sqlite3.connect(path)
    export.execute("PRAGMA journal_mode = OFF")
    first, last = export.execute(
        "SELECT start FROM CUPTI_ACTIVITY_KIND_KERNEL WHERE rowid IN "
        "(1, 1 + (SELECT max(rowid) FROM CUPTI_ACTIVITY_KIND_KERNEL) / ?) ORDER BY rowid",
        [repeats],
    )
    period_ns = last[0] - first[0]
    (last_id,) = export.execute("SELECT max(id) FROM COMPOSITE_EVENTS").fetchone()
    shifted = {"start": f"start + :repeat * {period_ns}", "id": f"id + :repeat * {last_id + 1}"}
    inserts = []
    for table in TABLES:
        columns = [shifted.get(row[1], row[1]) for row in export.execute(f"PRAGMA table_info({table})")]
        export.execute(f"CREATE TEMP TABLE first_{table} AS SELECT * FROM {table}")
        inserts.append(f"INSERT INTO {table} SELECT {', '.join(columns)} FROM first_{table}")
    for repeat in range(1, repeats):
        for insert in inserts:
            export.execute(insert, {"repeat": repeat})
    export.commit()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
