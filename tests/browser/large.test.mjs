// Exports that are read by several workers, or only for a stretch.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { gunzipSync } from "node:zlib";

import { HOME, REAL, SHARED, inBrowser, job, open, report, scratch, tool, write } from "./harness.mjs";

/** It is large enough to be read in three parts. */
function longExport() {
  const file = path.join(scratch, "long.sqlite");
  if (fs.existsSync(file)) return file;
  const short = gunzipSync(fs.readFileSync(path.join(SHARED, "traces/lab/vllm_8b_c32.sqlite.gz")));
  tool("tile_trace.py", write("short.sqlite", short), file, "150");
  return file;
}

/** SQLite's own count. */
function kernelsWhere(condition) {
  const script = "import sqlite3, sys; print(sqlite3.connect(sys.argv[1]).execute(sys.argv[2]).fetchone()[0])";
  const query = `SELECT count(*) FROM CUPTI_ACTIVITY_KIND_KERNEL WHERE ${condition}`;
  return Number(execFileSync("python3", ["-c", script, longExport(), query]));
}

inBrowser("readers share a long export, lose no kernel, and end", { ...REAL, url: `${HOME}?window=all` }, async (page) => {
  let started = 0;
  page.on("worker", () => started++);
  await open(page, longExport());
  const { metrics } = await report(page);
  assert.equal(metrics.launch_storm.total_kernels, kernelsWhere("true"));
  assert.equal(await page.locator("#stretch").count(), 0);
  assert.ok(started >= Math.min(os.availableParallelism(), 3), `${started} workers`);
  assert.equal(page.workers().length, 1);
});

const SHORT_OF_MEMORY = { ...REAL, url: `${HOME}?window=all&memory=20` };

inBrowser("what will not fit is said, and the stretch that does can be moved", SHORT_OF_MEMORY, async (page) => {
  const checkedStart = async () => {
    const { startNs, endNs } = await page.locator("#stretch").evaluate((notice) => ({ ...notice.dataset }));
    const { metrics, warnings } = await report(page);
    const kernels = metrics.launch_storm.total_kernels;
    assert.equal(kernels, kernelsWhere(`start BETWEEN ${startNs} AND ${endNs}`));
    assert.ok(kernels > 0 && kernels < kernelsWhere("true") / 2);
    assert.match(warnings.join(), /every figure is of that stretch alone/);
    assert.doesNotMatch(warnings.join(), /lost|dropped/);
    return Number(startNs);
  };
  await open(page, longExport());
  const starts = [await checkedStart()];
  for (const position of ["500", "1000"]) {
    await page.getByLabel("Start at").fill(position);
    await job(page, page.getByRole("button", { name: "Analyse that stretch" }).click());
    starts.push(await checkedStart());
  }
  assert.ok(starts[1] !== starts[0] && starts[2] > starts[1], starts.join());
});
