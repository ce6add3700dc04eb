// Grows the benchmark's files from real traces, once. Each case knows how many kernels it must show.
import fs from "node:fs";
import path from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";

import { SHARED, TP4, entries, tool } from "../browser.mjs";

/** Is added to each time in microseconds, and to each correlation id, for each repeat of a trace. */
const REPEAT_SHIFT = 400_000;
const MANY_RANKS = 64;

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
 * @param {string} name
 * @param {string | null} source an export among the real traces, or null for the TP4 run's
 * @param {number} megabytes
 * @returns {Recipe}
 */
function tiled(name, source, megabytes) {
  const make = (/** @type {string} */ folder) => {
    const small = source ? path.join(SHARED, `traces/nsight/${source}.sqlite`) : path.join(folder, "../tp4.sqlite");
    if (!fs.existsSync(small)) tool("torch_to_nsys.py", small, ...entries(TP4));
    const repeats = Number(tool("tile_trace.py", small, path.join(folder, "trace.sqlite"), String(megabytes)));
    return repeats * kernelsOf(small);
  };
  return { name: `${name}-${megabytes}`, make };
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
  ...[100, 1000, 5000].map((size) => tiled("tp4", null, size)),
  ...[100, 1000].map((size) => tiled("labels", "fastvideo_2gpu_nccl_before", size)),
  ...[100, 1000].map((size) => tiled("counters", "a100_gpu_metrics_streams", size)),
  { name: "json-1000", make: longJson },
  { name: "ranks-64", make: manyRanks },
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
