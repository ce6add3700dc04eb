import assert from "node:assert/strict";

import { inBrowser, job, open, panel, report, sample, shows, tab, torchTrace, write } from "./harness.mjs";

inBrowser("the phase map and the number of kernels can be set, and a bad map loses nothing", async (page) => {
  await sample(page);
  await tab(page, "Options");
  await page.fill("#phase-map", "{oops");
  await job(page, page.click("#apply"), "error");
  assert.equal(await page.inputValue("#phase-map"), "{oops");
  await page.setInputFiles(
    "#phase-map-file",
    write("map.json", Buffer.from('\ufeff{"tail": "OUTPUTS"}\r\n', "utf16le")),
  );
  await page.waitForFunction(() => document.querySelector("#phase-map").value.includes("tail"));
  await page.fill("#kernel-limit", "2");
  await job(page, page.click("#apply"));
  const { metrics } = await report(page);
  assert.equal(new Set(metrics.top_kernels.kernels.map((row) => row.kernel_name)).size, 2);
  // 36 steps on 4 ranks, 1.3 ms each.
  const [first] = metrics.nvtx_phases.phases;
  assert.equal(first.phase, "tail");
  assert.equal(first.total_time_ms, 187.2);
});

async function typeRange(page, from, to) {
  await tab(page, "Options");
  await page.getByRole("button", { name: "A range" }).click();
  await page.fill("#range-from", from);
  await page.fill("#range-to", to);
}

inBrowser("edits outlast the tab and say that they wait, a range takes units, and Enter applies", async (page) => {
  await open(page, write("trace.json", torchTrace()));
  await typeRange(page, "1600 µs", "0.0061 s");
  await tab(page, "Findings");
  await tab(page, "Options");
  await page.waitForSelector("#unapplied");
  await job(page, page.press("#range-to", "Enter"));
  await page.waitForSelector("#range-to:focus");
  const { window } = await report(page);
  assert.deepEqual([window.start_ns, window.end_ns], [1_600_000, 6_100_000]);
  assert.equal(await page.inputValue("#range-to"), "6.100 ms");
  assert.equal(await page.locator("#unapplied").count(), 0);
  await page.fill("#range-to", "soon");
  await job(page, page.press("#range-to", "Enter"), "error");
  await page.getByRole("button", { name: "Discard" }).click();
  assert.equal(await page.inputValue("#range-to"), "6.100 ms");
});

inBrowser("the next run is opened without the last one's options, and offers them", async (page) => {
  await open(page, write("first.json", torchTrace()));
  await tab(page, "Options");
  await page.getByRole("button", { name: "Whole capture" }).click();
  await page.fill("#kernel-limit", "1");
  await job(page, page.click("#apply"));
  await open(page, write("second.json", torchTrace()));
  await shows(page, "without the window and number of kernels that you set");
  assert.equal((await report(page)).kernel_limit, 50);
  await job(page, page.getByRole("button", { name: "Use the same here" }).click());
  const { kernel_limit, window } = await report(page);
  assert.deepEqual([kernel_limit, window.reason], [1, "The whole capture."]);
  await open(page, "tests/saved/bundle-format-1.zip");
  assert.equal((await report(page)).kernel_limit, 50);
});

inBrowser("a range without a kernel says so, and gives no recipe for capturing", async (page) => {
  const { traceEvents } = JSON.parse(torchTrace());
  const withPause = traceEvents.filter((event) => event.ts < 3000 || event.ts > 9000);
  await open(page, write("trace.json", JSON.stringify({ traceEvents: withPause })));
  await typeRange(page, "4", "7");
  await job(page, page.click("#apply"));
  await tab(page, "Findings");
  assert.match(await panel(page), /No kernel ran in this window/);
  assert.doesNotMatch(await panel(page), /nsys profile/);
  await job(page, page.getByRole("button", { name: "Drop the range" }).click());
  await shows(page, "Where the time goes");
});
