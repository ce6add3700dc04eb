//! Exports of servers, for the tests of the rules that read a log.

use crate::findings::tests::decode_label;
use crate::testing::{Export, GEMM};

impl Export {
    /// Adds the command and the output of a server whose capture begins at noon on the first of March.
    pub fn server(&self, command: &str, output: &str) -> &Self {
        self.sql(&format!(
            "CREATE TABLE META_DATA_CAPTURE (name, value);
             INSERT INTO META_DATA_CAPTURE VALUES ('PROCESS_0:COMMAND', '{command}');
             CREATE TABLE TARGET_INFO_SESSION_START_TIME (utcEpochNs, localTime);
             INSERT INTO TARGET_INFO_SESSION_START_TIME VALUES (0, '2026-03-01T12:00:00');
             INSERT INTO StringIds VALUES (NULL, '{}');
             CREATE TABLE ProcessStreams AS SELECT max(id) AS contentId FROM StringIds;",
            output.replace('\'', "''")
        ))
    }
}

/// vLLM's line about its load.
pub fn load_line(time: &str, running: u32, waiting: u32, cache_pct: u32) -> String {
    format!(
        "INFO 03-01 {time} Avg generation throughput: 1.0 tokens/s, Running: {running} reqs, Waiting: {waiting} \
         reqs, GPU KV cache usage: {cache_pct}.0%\n"
    )
}

/// Twenty steps of 10 ms with no pause, of which 9 ms are a GEMM and 1 ms is attention.
pub fn serving(batch: u32, command: &str, output: &str) -> Export {
    let export = Export::new();
    for step in 0..20 {
        let start = 1000 + step * 10_000;
        export.range(step * 10..step * 10 + 8, &decode_label(batch));
        export.launch(step * 10 + 1, start..start + 9000, GEMM);
        export.launch(step * 10 + 3, start + 9000..start + 10_000, "paged_attention_v1_kernel");
    }
    export.server(command, output);
    export
}
