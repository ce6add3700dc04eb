// Serves dist/ from a sub-path and opens it in Chromium. A test fails on any uncaught error or foreign request.
import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { after, test } from "node:test";

import { strFromU8, unzipSync } from "fflate";

import { SHARED, TP4, download, entries, launch, settled, tab, tool } from "../../scripts/lib/browser.mjs";
import { files, listen } from "../../scripts/lib/server.mjs";

export * from "../../scripts/lib/browser.mjs";

export const SITE = path.resolve(process.env.SITE ?? "dist");
export const scratch = fs.mkdtempSync(path.join(os.tmpdir(), "stallscope-"));
const server = await listen(files(SITE, "/some/project/"));
export const HOME = `${server.origin}/some/project/`;
const browser = await launch();
after(async () => {
  await browser.close();
  server.close();
  fs.rmSync(scratch, { recursive: true });
});

/** Options for a test that reads the real traces. Without them it is skipped, except under CI, where it fails. */
export const REAL = { needsShared: true };

const LOCAL_URL = /^(http:\/\/127\.0\.0\.1:|blob:|data:|file:)/;

/** A test that starts on the empty page. As with `test`, the options between its name and its body may be left out. */
export function inBrowser(name, ...optionsAndBody) {
  const body = optionsAndBody.pop();
  const { url = HOME, needsShared = false } = optionsAndBody.pop() ?? {};
  const lacksShared = needsShared && !fs.existsSync(SHARED);
  const skip = lacksShared && !process.env.CI ? "../shared is missing" : false;
  test(name, { skip }, async () => {
    assert.ok(!lacksShared, "../shared is missing, and CI needs it");
    const context = await browser.newContext({ viewport: { width: 1400, height: 900 } });
    const faults = [];
    context.on("weberror", (error) => faults.push(error.error().message));
    context.on("request", (request) => {
      if (!LOCAL_URL.test(request.url())) faults.push(request.url());
    });
    try {
      const page = await context.newPage();
      await page.goto(url);
      assert.equal(await settled(page), "empty");
      await body(page);
      assert.deepEqual([...faults, ...(await page.locator("#failure").allInnerTexts())], []);
    } finally {
      await context.close();
    }
  });
}

export function write(name, content) {
  fs.writeFileSync(path.join(scratch, name), content);
  return path.join(scratch, name);
}

export const nsight = (name) => path.join(SHARED, `traces/nsight/${name}.sqlite`);

export function tp4Export(...flags) {
  const file = path.join(scratch, `tp4${flags.join("")}.sqlite`);
  if (!fs.existsSync(file)) tool("torch_to_nsys.py", ...flags, file, ...entries(TP4));
  return file;
}

/**
 * A PyTorch trace of labelled decode steps: ten GEMMs of `gemmUs` and ten attention kernels of 50 µs in each. The host
 * launches each step just in time or, with `runsAhead`, as soon as it can.
 */
export function torchTrace({ steps = 12, gemmUs = 100, gemm = "sm90_gemm", runsAhead = false } = {}) {
  const events = [];
  const add = (cat, name, ts, dur, args) => events.push({ ph: "X", cat, name, pid: 1, tid: 1, ts, dur, args });
  const stepKernels = Array(10)
    .fill([
      { name: gemm, us: gemmUs },
      { name: "flash_fwd_kernel", us: 50 },
    ])
    .flat();
  let time = 1000;
  for (let step = 0; step < steps; step++) {
    const labelStart = runsAhead ? 900 + 60 * step : time - 100;
    add("user_annotation", "step[DECODE bs=8]", labelStart, 50, {});
    for (const [index, kernel] of stepKernels.entries()) {
      add("cuda_runtime", "cudaLaunchKernel", labelStart + 1 + 2 * index, 1, { correlation: time });
      add("kernel", kernel.name, time, kernel.us, { correlation: time, device: 0, stream: 7 });
      time += kernel.us;
    }
  }
  return JSON.stringify({ traceEvents: events });
}

/** Does something that starts a job, and checks how the job ends. */
export async function job(page, action, state = "ready") {
  await action;
  assert.equal(await settled(page), state, (await page.getByRole("alert").allInnerTexts()).join());
}

export const open = (page, paths, state) => job(page, page.setInputFiles("input#open", paths), state);
export const sample = (page) => job(page, page.click("#sample"));
export const shows = (page, text) => page.getByText(text).first().waitFor();

export function unzip(bytes) {
  return Object.fromEntries(Object.entries(unzipSync(bytes)).map(([name, content]) => [name, strFromU8(content)]));
}

export const bundle = async (page) => unzip(await download(page, "#download-bundle"));
export const report = async (page) => JSON.parse((await bundle(page))["report.json"]);

const REPORT_TABS = [
  "Steps",
  "Triage",
  "Idle time",
  "Host",
  "Kernels",
  "Collectives",
  "Barriers",
  "Launches",
  "Copies and memory",
  "NVTX",
  "NVLink and counters",
];

/** The text of each tab that a report alone can fill. */
export async function pages(page) {
  const texts = {};
  for (const name of REPORT_TABS) {
    await tab(page, name);
    await page.waitForSelector("#panel :is(.card, .absent)");
    texts[name] = (await page.innerText("#panel")).replace(/\s+Show\b(?! more)/g, "").replace(/\s+/g, " ");
  }
  return texts;
}
