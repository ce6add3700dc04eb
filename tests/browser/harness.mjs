// Serves dist/ from a sub-path and opens it in Chromium. A test fails on any uncaught error or foreign request.
import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";

import { strFromU8, unzipSync } from "fflate";

import { SHARED, TP4, download, entries, launch, settled, tab, tool } from "../../scripts/lib/browser.mjs";
import { files, listen } from "../../scripts/lib/server.mjs";

export * from "../../scripts/lib/browser.mjs";

export const SITE = path.resolve(process.env.SITE ?? "dist");
export const scratch = fs.mkdtempSync(path.join(os.tmpdir(), "stallscope-"));
const server = await listen(files(SITE, "/some/project/"));
export const SINGLE_FILE = pathToFileURL(path.join(SITE, "stallscope.html")).href;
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

/** The text of the panel, once all of it has come. */
export async function panel(page) {
  await page.evaluate(() => new Promise(requestAnimationFrame));
  await page.waitForSelector("#panel[aria-busy=false] :is(.card, .absent, .zone, .board)");
  // A saved report has no form for corrections, and no links to the timeline.
  const [form = ""] = await page.locator("#corrections").allInnerTexts();
  return (await page.innerText("#panel")).replace(form, "").replace(/\s+Show\b(?! more)/g, "").replace(/\s+/g, " ");
}

export const tabTitles = (page) => page.getByRole("tab").evaluateAll((tabs) => tabs.map((one) => one.firstChild.data));

/** The text of each tab that a report alone can fill, with all its topics. */
export async function pages(page) {
  const texts = {};
  const listed = await tabTitles(page);
  for (const name of ["Steps", "Kernels", "Idle time", "Communication"].filter((name) => listed.includes(name))) {
    await tab(page, name);
    texts[name] = await panel(page);
    if (await page.locator("section.topic").count()) continue;
    for (const topic of (await page.locator(".topics button").all()).slice(1)) {
      await topic.click();
      texts[name] += await panel(page);
    }
  }
  return texts;
}

/** Drops files or folders at a point of the window. */
export async function drop(page, paths, { x, y } = { x: 30, y: 800 }) {
  const input = await page.context().newCDPSession(page);
  const data = { items: [], files: paths, dragOperationsMask: 1 };
  for (const type of ["dragEnter", "dragOver", "drop"])
    await input.send("Input.dispatchDragEvent", { type, x, y, data });
}

/** Makes the worker that holds the events take a second over each analysis, as it does on a large trace. */
export async function slowAnalysis(page) {
  await page
    .workers()
    .at(-1)
    .evaluate(() => {
      const answer = self.onmessage;
      self.onmessage = (event) => {
        for (const end = Date.now() + 1000; event.data.request.Analyse && Date.now() < end;);
        answer(event);
      };
    });
}
