//! Queries to start from.

pub struct ExampleQuery {
    pub title: &'static str,
    /// It is offered only for an export that has all of these.
    pub tables: &'static [&'static str],
    pub sql: &'static str,
}

pub const EXAMPLES: &[ExampleQuery] = &[
    ExampleQuery {
        title: "Kernel totals",
        tables: &["CUPTI_ACTIVITY_KIND_KERNEL", "StringIds"],
        sql: "SELECT s.value AS kernel, count(*) AS runs, sum(k.end - k.start) AS total_ns
FROM CUPTI_ACTIVITY_KIND_KERNEL k JOIN StringIds s ON s.id = k.demangledName
GROUP BY s.value ORDER BY total_ns DESC",
    },
    ExampleQuery {
        title: "API totals",
        tables: &["CUPTI_ACTIVITY_KIND_RUNTIME", "StringIds"],
        sql: "SELECT s.value AS call, count(*) AS calls, sum(r.end - r.start) AS total_ns
FROM CUPTI_ACTIVITY_KIND_RUNTIME r JOIN StringIds s ON s.id = r.nameId
GROUP BY s.value ORDER BY total_ns DESC",
    },
    ExampleQuery {
        title: "Kernels with their launches",
        tables: &["CUPTI_ACTIVITY_KIND_KERNEL", "CUPTI_ACTIVITY_KIND_RUNTIME", "StringIds"],
        sql: "-- A correlation id is unique only inside its process.
SELECT k.deviceId, r.end AS launched, k.start - r.end AS latency_ns, s.value AS kernel
FROM CUPTI_ACTIVITY_KIND_KERNEL k
JOIN CUPTI_ACTIVITY_KIND_RUNTIME r ON r.correlationId = k.correlationId AND r.globalTid >> 24 = k.globalPid >> 24
JOIN StringIds s ON s.id = k.demangledName",
    },
    ExampleQuery {
        title: "Longest NVTX ranges",
        tables: &["NVTX_EVENTS", "StringIds"],
        sql: "SELECT coalesce(n.text, s.value) AS name, n.start, n.end - n.start AS length_ns, n.globalTid
FROM NVTX_EVENTS n LEFT JOIN StringIds s ON s.id = n.textId
WHERE n.end IS NOT NULL ORDER BY length_ns DESC LIMIT 1000",
    },
    ExampleQuery {
        title: "Copies by kind",
        tables: &["CUPTI_ACTIVITY_KIND_MEMCPY"],
        sql: "-- 1 is host to device, 2 device to host, 8 device to device.
SELECT copyKind, count(*) AS copies, sum(bytes) AS bytes, sum(end - start) AS total_ns
FROM CUPTI_ACTIVITY_KIND_MEMCPY GROUP BY copyKind",
    },
];
