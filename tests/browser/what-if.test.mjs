import assert from "node:assert/strict";

import {
  REAL,
  TP4,
  bundle,
  entries,
  inBrowser,
  job,
  nsight,
  open,
  report,
  sample,
  shows,
  tab,
  torchTrace,
  write,
} from "./harness.mjs";

/** What can be read of the answer, once it is current. */
async function outcome(page) {
  await page.waitForSelector("#outcome[aria-busy=false]");
  return (await page.innerText("#outcome")).replace(/\s+/g, " ");
}

async function speedUp(page, label, factor) {
  await page.click("#add-speed-up");
  const row = page.locator(".speed-up").last();
  await row.getByLabel("What is faster").selectOption({ label });
  await row.getByLabel("Times as fast").fill(factor);
}

// A step is 1 ms of GEMM and 0.5 ms of attention for 8 tokens, and the GPU never waits.
async function openBusyRun(page) {
  await open(page, write("trace.json", torchTrace({ runsAhead: true })));
  await tab(page, "What if");
  assert.match(await outcome(page), /Decode step 1.50 ms 1.50 ms none 5,330 5,330/);
}

inBrowser("the answer has both step times, and each finding's gain", async (page) => {
  await sample(page);
  assert.match(await page.innerText("#pace"), /Recorded\s+Without the profiler[^]* to [^]*tokens\/s[^]*estimate/);
  const files = await bundle(page);
  const { summary, findings } = JSON.parse(files["report.json"]);
  const plain = (text) => text.replaceAll("`", "");
  assert.equal(await page.textContent("#summary"), plain(summary));
  const card = await page.innerText("[data-finding]");
  assert.ok(card.includes(plain(findings[0].gain)) && card.includes(findings[0].next_limit), card);
  assert.match(await page.innerText("[data-finding] .impact"), /saves about/);
  assert.match(files["report.md"], /Without the profiler, an estimated[^]*## The run without the profiler/);
});

inBrowser("speed-ups combine, outlast the tab, and can be taken back", async (page) => {
  await openBusyRun(page);
  await speedUp(page, "GEMM", "2");
  assert.match(await outcome(page), /The limit GPU compute .*Decode step 1.50 ms 1.00 ms -33.3% 5,330 8,000/);
  await speedUp(page, "flash_fwd_kernel (6.00 ms)", "5x");
  assert.match(await outcome(page), /1.50 ms 600 µs -60.0% 5,330 13,300/);
  await tab(page, "Findings");
  await tab(page, "What if");
  assert.match(await outcome(page), /1.50 ms 600 µs/);
  assert.equal(await page.getByLabel("Times as fast").last().inputValue(), "5x");
  await page.getByRole("button", { name: "Remove" }).first().click();
  assert.match(await outcome(page), /1.50 ms 1.10 ms/);
  await page.getByRole("button", { name: "Reset" }).click();
  assert.match(await outcome(page), /1.50 ms 1.50 ms none/);
});

inBrowser("a speed-up can be set by keyboard, and a bad factor hides the last answer", async (page) => {
  await openBusyRun(page);
  await page.focus("#add-speed-up");
  await page.keyboard.press("Enter");
  await page.waitForSelector(".speed-up select:focus");
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Tab");
  await page.keyboard.type("4");
  assert.match(await outcome(page), /1.50 ms 750 µs/);
  for (const factor of ["", "0", "-1", "fast", "1e9"]) {
    await page.getByLabel("Times as fast").fill(factor);
    await shows(page, "Give a number from 0.1 to 1000");
    assert.equal(await page.getByLabel("Times as fast").getAttribute("aria-invalid"), "true");
    assert.doesNotMatch(await page.innerText("#outcome"), /\d/);
  }
  await page.getByLabel("Times as fast").clear();
  await page.getByLabel("Times as fast").pressSequentially("100");
  assert.match(await outcome(page), /1.50 ms 510 µs/);
});

inBrowser("a gain stops where the host becomes the limit", async (page) => {
  await open(page, write("trace.json", torchTrace()));
  await tab(page, "What if");
  await speedUp(page, "GEMM", "2");
  assert.match(await outcome(page), /The limit Other host work /);
  await speedUp(page, "The host", "2");
  assert.match(await outcome(page), /The limit GPU compute .*Decode step 1.50 ms 1.00 ms/);
});

inBrowser("a ticked fix changes the step, and a new run or window starts afresh", async (page) => {
  await sample(page);
  await tab(page, "What if");
  const before = await outcome(page);
  await page.locator(".fix input").first().check();
  assert.match(await outcome(page), / -\d+\.\d% /);
  await page.locator(".fix input").first().uncheck();
  assert.equal(await outcome(page), before);
  await page.locator(".fix input").first().check();
  await openBusyRun(page);
  assert.equal(await page.locator(".fix input:checked").count(), 0);

  await speedUp(page, "GEMM", "2");
  await tab(page, "Timeline");
  await page.waitForSelector("#timeline[data-view]");
  await page.keyboard.press("w");
  await page.keyboard.press("w");
  await page.getByRole("button", { name: "Select view" }).click();
  await job(page, page.click("#analyse-range"));
  await tab(page, "What if");
  assert.match(await outcome(page), / none /);
});

inBrowser("a saved report shows the replay, and says that trying changes needs the trace", async (page) => {
  await openBusyRun(page);
  await open(page, write("report.json", (await bundle(page))["report.json"]));
  await tab(page, "What if");
  await shows(page, "The critical path by cause");
  assert.match(await page.innerText("#panel"), /needs the trace itself[^]*Decode step\s+11\s+1.50 ms\s+1.50 ms/);
  assert.equal(await page.locator("#outcome, #show-path").count(), 0);
});

inBrowser("a report from before the replay keeps its words, and says what it lacks", async (page) => {
  await open(page, "tests/saved/bundle-format-1.zip");
  assert.match(await page.innerText("[data-finding] .impact"), /up to /);
  assert.equal(await page.locator("#pace, .gain").count(), 0);
  await tab(page, "Capture");
  assert.match(await page.innerText(".reasons"), /What if\s+The report does not hold this. Drop the trace itself/);
});

inBrowser("the tab leads to the critical path, whose pieces tell their cause", async (page) => {
  await openBusyRun(page);
  await page.click("#show-path");
  await page.waitForSelector("#timeline[data-view]");
  const canvas = await page.locator("#timeline").boundingBox();
  const lane = await page.locator('.gutter span[title="GPU 0 and its host"]').boundingBox();
  await page.mouse.click(canvas.x + canvas.width / 2, lane.y + lane.height / 2);
  // Twelve steps of 1.5 ms, without a gap.
  assert.match(await page.innerText("#details"), /Critical path: GPU compute[^]*18.0 ms/);
});

inBrowser("the TP4 run has prefill's tokens a second now and after its first fix", REAL, async (page) => {
  await open(page, entries(TP4));
  assert.equal(await page.getByRole("img", { name: /^Profiler: / }).count(), 4);
  const { gain } = (await report(page)).findings[0];
  const [, now, after] = gain.match(/([\d,]+) → ([\d,]+) tokens\/s/);
  await tab(page, "What if");
  await page.locator(".fix input").first().check();
  assert.match(await outcome(page), new RegExp(`Prefill step [^%]*% ${now} ${after} `));
  await shows(page, "Recording Python stacks");
  await open(page, nsight("sglang_qwen3_no_kernels"));
  await tab(page, "Capture");
  assert.match(await page.innerText(".reasons"), /What if\s+No GPU work was recorded/);
});
