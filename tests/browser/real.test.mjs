// Real captures in the browser, against an independent calculation.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";

import {
  HOME,
  REAL,
  SHARED,
  TP4,
  bundle,
  entries,
  inBrowser,
  nsight,
  open,
  pages,
  report,
  shows,
  tool,
  tp4Export,
  write,
} from "./harness.mjs";

const inFolder = (name) => entries(path.join(SHARED, "traces", name));

inBrowser(
  "every trace agrees with the reference, leaks nothing and fills every tab",
  { ...REAL, url: `${HOME}?window=all` },
  async (page) => {
    for (const trace of [...inFolder("nsight"), ...inFolder("torch"), tp4Export()]) {
      await open(page, entries(trace));
      const files = await bundle(page);
      assert.match(
        tool("reference.py", "--check", write("report.json", files["report.json"]), ...entries(trace)),
        /all figures agree/,
      );
      assert.doesNotMatch(Object.values(files).join(), /canary-/, trace);
      assert.doesNotMatch(Object.values(await pages(page)).join(), /NaN|\binf\b|canary-/, trace);
    }
  },
);

inBrowser("whole graphs are busy time, processes stay apart, and no kernels is no all-clear", REAL, async (page) => {
  await open(page, nsight("mamba2.8b_generate_graphs"));
  await shows(page, "14.34 s busy");
  await open(page, nsight("fastvideo_2gpu_nccl_before"));
  assert.equal(
    (await report(page)).metrics.gpus.reduce((sum, gpu) => sum + gpu.kernels_with_launch, 0),
    3986,
  );
  await open(page, nsight("sglang_qwen3_no_kernels"));
  assert.match(await page.innerText("#panel"), /No GPU work was recorded[^]*nsys profile/);
});

inBrowser("the TP4 run is launch-bound in prefill in both formats", REAL, async (page) => {
  for (const files of [entries(TP4), tp4Export("--nvlink")]) {
    await open(page, files);
    assert.match(await page.innerText("[data-finding]"), /Launch-bound in prefill[^]*GPU 3 in steps 6 to 8/);
    const { steps, collectives } = (await report(page)).metrics;
    assert.equal(steps.rows.length, 48);
    assert.equal(collectives.instances, 1176);
    assert.equal(collectives.transfer_ns, 39_462_690);
    assert.deepEqual(
      collectives.ranks.map((rank) => rank.wait_ns),
      [74_511_967, 43_667_562, 95_658_676, 52_370_051],
    );
  }
  assert.equal((await pages(page)).Communication.match(/GPU \d [RT]X 60.0% 0% 60.0% (\S+% )?1.00/g).length, 8);
  await open(page, tp4Export("--no-labels"));
  assert.equal((await report(page)).metrics.steps.rows.length, 48);
});

inBrowser("the original tool's reports open to the same pages", REAL, async (page) => {
  for (const saved of inFolder("reports")) {
    await open(page, saved);
    assert.ok((await page.locator("[data-finding]").count()) > 0);
    assert.match((await pages(page)).Kernels, /Largest kernels/);
  }
});

inBrowser(
  "an export in WAL mode opens, and one that is cut short is marked partial",
  { ...REAL, url: `${HOME}?window=all` },
  async (page) => {
    // Bytes 18 and 19 of an SQLite file are its format versions, which are 2 in WAL mode.
    const bytes = fs.readFileSync(nsight("cs336_2.7b_eager")).fill(2, 18, 20);
    await open(page, write("wal.db", bytes));
    assert.equal((await report(page)).metrics.gpus[0].kernel_count, 7328);
    await open(page, write("cut.db", bytes.subarray(0, 0.8 * bytes.length)));
    assert.match(await page.innerText(".warnings"), /Partial trace.*cut short/);
  },
);
