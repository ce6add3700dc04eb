// Runs each case in a new browser, and prints a Markdown table.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import { gzipSync } from "node:zlib";

import { strFromU8, unzipSync } from "fflate";

import { download, launch, settled, tab } from "../browser.mjs";
import { files as serve, listen } from "../server.mjs";
import { RECIPES, prepare } from "./cases.mjs";
import { bareRead, redraws, watch } from "./in-page.mjs";
import { planSearches } from "./plan.mjs";

const BESIDE_NSYS = "tp4-1000";
const COMPARED = [BESIDE_NSYS, "ranks-64"];
const ROUNDS = 3;
const NSYS_REPORTS = "cuda_gpu_kern_sum,cuda_api_sum,cuda_kern_exec_sum,nvtx_sum";

/**
 * @param {import("playwright-core").Browser} browser
 * @returns {Promise<string>} the peak resident memory of the process that holds the page and its workers
 */
async function peakMemory(browser) {
  const { processInfo } = await (await browser.newBrowserCDPSession()).send("SystemInfo.getProcessInfo");
  const renderers = processInfo.filter(({ type }) => type === "renderer");
  const peaksKib = renderers.map(({ id }) =>
    Number(/VmHWM:\s*(\d+)/.exec(fs.readFileSync(`/proc/${id}/status`, "utf8"))?.[1]),
  );
  return `${Math.round((Math.max(...peaksKib) * 1024) / 1e6)} MB`;
}

/**
 * The faster of two reads, so that every measurement finds the file in the system's cache.
 * @param {string[]} files
 * @returns {Promise<number>}
 */
async function readSeconds(files) {
  const browser = await launch();
  const page = await browser.newPage();
  await page.setContent("<input type=file multiple>");
  await page.setInputFiles("input", files);
  const read = () => page.locator("input").evaluate(bareRead, null, { timeout: 0 });
  const seconds = Math.min(await read(), await read());
  await browser.close();
  return seconds;
}

/**
 * @param {string} home
 * @param {string[]} files
 */
async function openInNewBrowser(home, files) {
  const browser = await launch();
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  await page.goto(`${home}/?window=all`);
  await settled(page);
  const watched = await page.evaluateHandle(watch);
  // Polling would take processor time from the work.
  const ended = await page.evaluateHandle(() => ({
    promise: new Promise((done) => {
      const check = () => document.body.dataset.state !== "working" && done(null);
      new MutationObserver(check).observe(document.body, { attributeFilter: ["data-state"] });
    }),
  }));
  await page.setInputFiles("input#open", files);
  await ended.evaluate(({ promise }) => promise);
  assert.equal(await settled(page), "ready", (await page.getByRole("alert").allInnerTexts()).join());
  return { browser, page, watched };
}

/**
 * @param {string} site the folder of another build
 * @param {string[]} files
 * @returns {Promise<number>}
 */
async function secondsOfOtherBuild(site, files) {
  const server = await listen(serve(site));
  const { browser, watched } = await openInNewBrowser(server.origin, files);
  const { seconds } = await watched.jsonValue();
  await browser.close();
  server.close();
  return seconds;
}

/**
 * @param {import("playwright-core").Page} page
 * @param {string} file
 * @returns {Promise<number | undefined>} the kernels that SQLite counts in the stretch, if only one was read
 */
async function kernelsInStretch(page, file) {
  const [stretch] = await page.locator("#stretch").evaluateAll((all) => all.map((one) => ({ ...one.dataset })));
  if (!stretch) return undefined;
  const count = `import sqlite3, sys
query = "SELECT count(*) FROM CUPTI_ACTIVITY_KIND_KERNEL WHERE start BETWEEN ? AND ?"
print(sqlite3.connect(sys.argv[1]).execute(query, list(map(int, sys.argv[2:]))).fetchone()[0])`;
  return Number(execFileSync("python3", ["-c", count, file, String(stretch.startNs), String(stretch.endNs)]));
}

/**
 * @param {string} home
 * @param {import("./cases.mjs").Case} benchCase
 * @returns {Promise<{ seconds: number, cells: string[] }>}
 */
async function measure(home, { files, kernels: allKernels }) {
  const read = await readSeconds(files);
  const { browser, page, watched } = await openInNewBrowser(home, files);
  const memory = await peakMemory(browser);
  const { metrics } = JSON.parse(strFromU8(unzipSync(await download(page, "#download-bundle"))["report.json"]));
  const kernels = (await kernelsInStretch(page, files[0])) ?? allKernels;
  assert.equal(metrics.launch_storm.total_kernels, kernels);
  for (const view of await page.getByRole("tab").all()) {
    if ((await view.innerText()) === "Timeline") continue;
    await view.click();
    await page.waitForSelector("#panel :is(.card, .absent, .zone)");
  }
  await tab(page, "Timeline");
  await page.waitForSelector("#timeline[data-view]", { timeout: 300_000 });
  const redraw = await page.evaluate(redraws);
  const { seconds, blockedMs, haltedSeconds } = await watched.jsonValue();
  await browser.close();
  const blocked = blockedMs ? `${Math.round(blockedMs)} ms` : "< 50 ms";
  const cells = [
    [...new Set([kernels, allKernels])].map((count) => count.toLocaleString("en")).join(" of "),
    `${read.toFixed(2)} s`,
    `${seconds.toFixed(2)} s`,
    memory,
    blocked,
    `${haltedSeconds.toFixed(1)} s`,
    `${Math.round(redraw)} ms`,
  ];
  return { seconds, cells };
}

/**
 * On a copy, since nsys may write to its input.
 * @param {string} file
 * @returns {{ seconds: number, megabytes: number }}
 */
function nsysStats(file) {
  const copy = `${process.env.BENCH_FILES}/copy.sqlite`;
  const timer = `import resource, subprocess, sys, time
start = time.time()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.time() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6)`;
  fs.copyFileSync(file, copy);
  try {
    const printed = execFileSync("python3", ["-c", timer, "nsys", "stats", "--report", NSYS_REPORTS, copy]);
    const [seconds, megabytes] = printed.toString().split(" ").map(Number);
    return { seconds, megabytes };
  } finally {
    fs.rmSync(copy);
  }
}

/** @param {number[]} times */
function listed(times) {
  return `${times.map((seconds) => seconds.toFixed(1)).join(", ")} s`;
}

/** @param {string[]} cells */
function printRow(cells) {
  console.log(`| ${cells.join(" | ")} |`);
}

function printHeading() {
  const machine = `${os.availableParallelism()} cores of ${os.cpus()[0].model}`;
  const firstLoadMb = gzipSync(fs.readFileSync("dist/index.html")).length / 1e6;
  console.log(`${machine}. First load: ${firstLoadMb.toFixed(2)} MB gzipped.\n`);
  const figures = [
    "Size",
    "Kernels",
    "Bare read",
    "Drop to findings",
    "Peak memory",
    "Longest task",
    "Longest halt of the bar",
    "Redraw p95",
  ];
  printRow(["Case", ...figures]);
  printRow(["---", ...figures.map(() => "--:")]);
}

const names = process.argv.slice(2).filter((name) => name !== "--no-nsys");
const known = [...RECIPES.map(({ name }) => name), "plan"];
assert.ok(
  names.every((name) => known.includes(name)),
  `The cases are ${known.join(", ")}.`,
);
const isWanted = (/** @type {string} */ name) => names.length === 0 || names.includes(name);
const cases = RECIPES.filter(({ name }) => isWanted(name)).map((recipe) => ({ name: recipe.name, ...prepare(recipe) }));
const server = await listen(serve("dist"));

printHeading();
const notes = [];
for (const benchCase of cases) {
  const { name, files } = benchCase;
  const runs = [await measure(server.origin, benchCase)];
  // A shared machine's speed drifts, so each rival runs once in every round.
  if (COMPARED.includes(name)) {
    const otherBuild = [];
    const nsys = [];
    for (let round = 0; round < ROUNDS; round++) {
      if (round > 0) runs.push(await measure(server.origin, benchCase));
      if (process.env.OTHER_BUILD) otherBuild.push(await secondsOfOtherBuild(process.env.OTHER_BUILD, files));
      if (name === BESIDE_NSYS && !process.argv.includes("--no-nsys")) nsys.push(nsysStats(files[0]));
    }
    notes.push(`${name} is the median of ${listed(runs.map(({ seconds }) => seconds))}.`);
    if (otherBuild.length > 0) notes.push(`The other build takes ${listed(otherBuild)}.`);
    if (nsys.length > 0) {
      const memory = `${Math.round(Math.max(...nsys.map(({ megabytes }) => megabytes)))} MB`;
      notes.push(`nsys stats takes ${listed(nsys.map(({ seconds }) => seconds))}, in ${memory}.`);
    }
    runs.sort((a, b) => a.seconds - b.seconds);
  }
  const bytes = files.reduce((sum, file) => sum + fs.statSync(file).size, 0);
  const median = runs[Math.floor(runs.length / 2)];
  printRow([name, `${Math.round(bytes / 1e6)} MB`, ...median.cells]);
}
console.log(`\n${notes.join("\n")}`);
if (isWanted("plan")) console.log(`\n${await planSearches(server.origin)}`);
server.close();
