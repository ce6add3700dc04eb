// Grows the benchmark's files from real traces, once. Each case knows how many kernels it must show.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";

import { SHARED, TP4, entries, tool } from "../browser.mjs";

/** Is added to each time in microseconds, and to each correlation id, for each repeat of a trace. */
const REPEAT_SHIFT = 400_000;
const MANY_RANKS = 64;
const SMALL_RANK_KERNELS = 200;

/** @typedef {{ files: string[], kernels: number }} Case */
/** @typedef {{ name: string, make: (folder: string) => number }} Recipe makes the files, and gives the kernels */

/**
 * @param {string} trace
 * @returns {number} by the independent reference
 */
function kernelsOf(trace) {
  /** @type {{ gpus: { kernel_count: number }[] }} */
  const { gpus } = JSON.parse(tool("reference.py", trace));
  return gpus.reduce((sum, gpu) => sum + gpu.kernel_count, 0);
}

/**
 * @param {string | null} source an export among the real traces, or null for the TP4 run's
 * @param {string} folder
 * @returns {string} an unpacked export
 */
function smallExport(source, folder) {
  if (source?.endsWith(".sqlite")) return path.join(SHARED, "traces", source);
  const small = path.join(folder, "..", source ? path.basename(source, ".gz") : "tp4.sqlite");
  if (fs.existsSync(small)) return small;
  if (source) fs.writeFileSync(small, gunzipSync(fs.readFileSync(path.join(SHARED, "traces", source))));
  else tool("torch_to_nsys.py", small, ...entries(TP4));
  return small;
}

/**
 * @param {string} name
 * @param {string | null} source as for `smallExport`
 * @param {number} megabytes
 * @param {number} [sampledShare] the share of the file that goes to CPU samples and switches
 * @returns {Recipe}
 */
function tiled(name, source, megabytes, sampledShare = 0) {
  const make = (/** @type {string} */ folder) => {
    const small = smallExport(source, folder);
    const large = path.join(folder, "trace.sqlite");
    const repeats = Number(tool("tile_trace.py", small, large, String(megabytes * (1 - sampledShare))));
    if (sampledShare > 0) execFileSync("python3", ["scripts/lib/bench/tile_samples.py", large, String(repeats)]);
    return repeats * kernelsOf(small);
  };
  return { name: `${name}-${megabytes}`, make };
}

/**
 * One rank's launches and kernels. Every rank uses the same correlation ids, and each kernel has a label of its own.
 * @param {number} rank
 * @param {string} host
 * @returns {object[]}
 */
function smallRank(rank, host) {
  return Array.from({ length: SMALL_RANK_KERNELS }, (_, index) => {
    const ts = 1000 + 100 * index + (rank % 50);
    const onHost = { ph: "X", pid: 1000 + rank, tid: 1 };
    const args = { correlation: index + 1, device: rank, stream: 7 };
    return [
      { ...onHost, cat: "user_annotation", name: `request ${host}/r${index}x`, ts: ts - 1, dur: 5 },
      { ...onHost, cat: "cuda_runtime", name: "cudaLaunchKernel", ts, dur: 2, args },
      { ph: "X", pid: rank, tid: 7, cat: "kernel", name: "sm90_gemm", ts: ts + 5, dur: 40, args },
    ];
  }).flat();
}

/**
 * @param {number} ranks
 * @returns {Recipe} all ranks in one file, whose plain pids do not say which process drives which GPU
 */
function merged(ranks) {
  const make = (/** @type {string} */ folder) => {
    const traceEvents = Array.from({ length: ranks }, (_, rank) => smallRank(rank, "server")).flat();
    fs.writeFileSync(path.join(folder, "merged.json"), JSON.stringify({ traceEvents }));
    return ranks * SMALL_RANK_KERNELS;
  };
  return { name: `merged-${ranks}`, make };
}

/**
 * @param {number} count
 * @returns {Recipe} a file for each host, whose name must be taken out of every label
 */
function hosts(count) {
  const make = (/** @type {string} */ folder) => {
    for (let rank = 0; rank < count; rank++) {
      const host = `node-${rank}.example.org`;
      const trace = { host_name: host, distributedInfo: { rank, world_size: count }, traceEvents: smallRank(rank, host) };
      fs.writeFileSync(path.join(folder, `rank-${rank}.json`), JSON.stringify(trace));
    }
    return count * SMALL_RANK_KERNELS;
  };
  return { name: `hosts-${count}`, make };
}

/**
 * Repeats one rank's own text, with later times and new correlation ids, until it is 1 GB.
 * @param {string} folder
 * @returns {number}
 */
function longJson(folder) {
  const [source] = entries(TP4);
  const text = gunzipSync(fs.readFileSync(source)).toString();
  const start = text.indexOf("[", text.indexOf('"traceEvents"')) + 1;
  const events = text.slice(start, text.lastIndexOf("]"));
  const file = path.join(folder, "trace.json");
  const repeats = Math.ceil(1e9 / events.length);
  fs.writeFileSync(file, text.slice(0, start));
  for (let repeat = 0; repeat < repeats; repeat++) {
    const later = events.replace(
      /("(?:ts|correlation)": *)(\d+)/g,
      (_, key, number) => key + (Number(number) + repeat * REPEAT_SHIFT),
    );
    fs.appendFileSync(file, later + (repeat + 1 < repeats ? "," : "]}"));
  }
  return repeats * kernelsOf(source);
}

/**
 * The TP4 run's four files, each as 16 ranks.
 * @param {string} folder
 * @returns {number}
 */
function manyRanks(folder) {
  const sources = entries(TP4);
  for (const [index, source] of sources.entries()) {
    const text = gunzipSync(fs.readFileSync(source)).toString();
    for (let rank = index; rank < MANY_RANKS; rank += sources.length) {
      const renumbered = text
        .replace(/"rank": *\d+/, `"rank": ${rank}`)
        .replace(/"world_size": *\d+/, `"world_size": ${MANY_RANKS}`);
      fs.writeFileSync(path.join(folder, `rank-${rank}.json.gz`), gzipSync(renumbered, { level: 1 }));
    }
  }
  return (MANY_RANKS / sources.length) * sources.reduce((sum, source) => sum + kernelsOf(source), 0);
}

/** @type {Recipe[]} */
export const RECIPES = [
  ...[100, 1000, 5000, 10_000].map((size) => tiled("tp4", null, size)),
  ...[100, 1000].map((size) => tiled("vllm", "lab/vllm_8b_c32.sqlite.gz", size)),
  ...[100, 1000].map((size) => tiled("samples", "lab/gil_thread_sampled.sqlite.gz", size, 0.33)),
  ...[100, 1000].map((size) => tiled("labels", "nsight/fastvideo_2gpu_nccl_before.sqlite", size)),
  ...[100, 1000].map((size) => tiled("counters", "nsight/a100_gpu_metrics_streams.sqlite", size)),
  { name: "json-1000", make: longJson },
  { name: "ranks-64", make: manyRanks },
  ...[160, 1600].map(merged),
  ...[64, 640].map(hosts),
];

/**
 * @param {Recipe} recipe
 * @returns {Case}
 */
export function prepare({ name, make }) {
  const folder = path.join(process.env.BENCH_FILES ?? "", name);
  const note = `${folder}.kernels`;
  if (!fs.existsSync(note)) {
    fs.rmSync(folder, { recursive: true, force: true });
    fs.mkdirSync(folder, { recursive: true });
    fs.writeFileSync(note, String(make(folder)));
  }
  return { files: entries(folder), kernels: Number(fs.readFileSync(note)) };
}
