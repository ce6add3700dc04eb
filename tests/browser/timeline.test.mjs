import assert from "node:assert/strict";

import {
  HOME,
  REAL,
  TP4,
  download,
  entries,
  inBrowser,
  job,
  open,
  report,
  sample,
  shows,
  slowAnalysis,
  tab,
  torchTrace,
  write,
} from "./harness.mjs";

/** The view that is on the canvas, in nanoseconds. */
async function drawn(page) {
  const canvas = await page.waitForSelector("#timeline[data-view]");
  const [start, end] = (await canvas.getAttribute("data-view")).split(" ").map(Number);
  return { start, end, length: end - start };
}

/** The view once `action` has changed it. */
async function moved(page, action) {
  const before = await drawn(page);
  await action();
  await page.waitForSelector(`#timeline:not([data-view="${before.start} ${before.end}"])`);
  await page.waitForTimeout(150);
  return drawn(page);
}

/** Where a moment lies on a lane, on the screen. */
async function spot(page, lane, ns) {
  const view = await drawn(page);
  const canvas = await page.locator("#timeline").boundingBox();
  const label = await page.locator(`.gutter span[title="${lane}"]`).first().boundingBox();
  return { x: canvas.x + (canvas.width * (ns - view.start)) / view.length, y: label.y + label.height / 2 };
}

async function drag(page, from, toX) {
  await page.mouse.move(from.x, from.y);
  await page.mouse.down();
  await page.mouse.move(toX, from.y, { steps: 4 });
  await page.mouse.up();
}

async function openTimeline(page) {
  await open(page, write("trace.json", torchTrace()));
  await tab(page, "Timeline");
  return drawn(page);
}

inBrowser("keys, the wheel, a drag and the strip move the view", async (page) => {
  const whole = await openTimeline(page);
  const near = await moved(page, () => page.keyboard.press("w"));
  assert.ok(near.length < whole.length);
  const right = await moved(page, () => page.keyboard.press("d"));
  assert.ok(right.start > near.start && right.length === near.length);
  const left = await moved(page, () => page.keyboard.press("a"));
  assert.ok(left.start < right.start);
  const far = await moved(page, () => page.keyboard.press("s"));
  assert.ok(far.length > near.length);
  await page.mouse.move(800, 400);
  const zoomed = await moved(page, () => page.mouse.wheel(0, -200));
  assert.ok(zoomed.length < near.length);
  const dragged = await moved(page, () => drag(page, { x: 800, y: 400 }, 750));
  assert.ok(dragged.start > zoomed.start);
  const sought = await moved(page, () => page.click("#strip", { position: { x: 5, y: 10 } }));
  assert.ok(sought.start < zoomed.start);
});

inBrowser("hover and click tell a kernel and its launch, and search finds it", async (page) => {
  await openTimeline(page);
  // The first kernel runs from 100 to 200 µs after the first label begins.
  const first = await spot(page, "stream 7", 150_000);
  await page.mouse.move(first.x, first.y);
  assert.match(await page.innerText("[role=tooltip]"), /sm90_gemm[^]*100 µs/);
  await page.mouse.click(first.x, first.y);
  assert.match(await page.innerText("#details"), /cudaLaunchKernel, 98.0 µs earlier/);
  await page.fill("#search", "FLASH");
  await page.press("#search", "Enter");
  await shows(page, "1 of 120");
  assert.match(await page.innerText("#details"), /flash_fwd_kernel/);
});

inBrowser("a selected range can be exported and analysed", async (page) => {
  await openTimeline(page);
  // From inside the last kernel of step 1 to inside that of step 4. A step takes 1.5 ms.
  const from = await spot(page, "stream 7", 1_575_000);
  const to = await spot(page, "stream 7", 6_075_000);
  await page.keyboard.down("Shift");
  await drag(page, from, to.x);
  await page.keyboard.up("Shift");
  const { traceEvents } = JSON.parse(await download(page, "#export-range"));
  assert.equal(traceEvents.filter((event) => event.cat === "kernel").length, 61);
  await job(page, page.click("#analyse-range"));
  assert.equal((await report(page)).metrics.gpus[0].kernel_count, 60);
  const again = JSON.parse(await download(page, "#export-range")).traceEvents;
  assert.equal(again.filter((event) => event.cat === "kernel").length, 61);
  await job(page, page.click("#reset-range"));
  assert.equal((await report(page)).metrics.gpus[0].kernel_count, 240);
});

async function selectMiddle(page) {
  await moved(page, () => page.keyboard.press("w"));
  await page.getByRole("button", { name: "Select view" }).click();
}

inBrowser("dropping a range goes back to the whole capture", { url: `${HOME}?window=all` }, async (page) => {
  await openTimeline(page);
  await selectMiddle(page);
  await job(page, page.click("#analyse-range"));
  await job(page, page.click("#reset-range"));
  assert.equal((await report(page)).window.reason, "The whole capture.");
});

inBrowser("cancelling a range's analysis keeps the events and the report", async (page) => {
  await openTimeline(page);
  await slowAnalysis(page);
  await selectMiddle(page);
  await page.click("#analyse-range");
  await job(page, page.click("#cancel"));
  assert.equal((await report(page)).metrics.gpus[0].kernel_count, 240);
  await moved(page, () => page.getByRole("button", { name: "Fit" }).click());
  await job(page, page.click("#analyse-range"));
  assert.ok((await report(page)).metrics.gpus[0].kernel_count < 240);
});

inBrowser("the search, the event and the scroll outlast the tab, and details cover no lane", async (page) => {
  await page.setViewportSize({ width: 900, height: 700 });
  await sample(page);
  await tab(page, "Timeline");
  await drawn(page);
  await page.fill("#search", "Step 5");
  await page.press("#search", "Enter");
  await shows(page, "1 of 4");
  const [lanes, details] = await Promise.all([".scroller", "#details"].map((part) => page.locator(part).boundingBox()));
  assert.ok(lanes.y + lanes.height <= details.y + 1);
  await page.waitForTimeout(200);
  await page.locator(".scroller").evaluate((scroller) => (scroller.scrollTop = 450));
  await page.waitForTimeout(200);
  await tab(page, "Findings");
  await tab(page, "Timeline");
  await drawn(page);
  await page.waitForTimeout(200);
  assert.equal(await page.locator(".scroller").evaluate((scroller) => scroller.scrollTop), 450);
  assert.equal(await page.inputValue("#search"), "Step 5");
  assert.match(await page.innerText("#details"), /Step 5: decode/);
});

inBrowser("the legend has only what was drawn", async (page) => {
  await openTimeline(page);
  const legend = await page.innerText(".timeline .legend");
  assert.match(legend, /GEMM[^]*Attention[^]*Decode step/);
  assert.doesNotMatch(legend, /MoE|Collective|late rank/);
});

/** Two GPUs, of which the second is idle for 2 ms before each of its kernels. */
function secondHostIsLate() {
  return [0, 1].map((rank) => {
    const events = [];
    const add = (cat, name, ts, dur, args) =>
      events.push({ ph: "X", cat, name, pid: 10 + rank, tid: 1, ts, dur, args });
    for (let round = 0; round < 20; round++) {
      const start = 1000 + (rank ? 3000 : 1000) * round;
      add("cuda_runtime", "cudaLaunchKernel", rank ? start - 5 : 10 * round, 2, { correlation: start });
      add("kernel", "sm90_gemm", start, 1000, { correlation: start, device: rank, stream: 7 });
    }
    return write(`rank${rank}.json`, JSON.stringify({ distributedInfo: { rank }, traceEvents: events }));
  });
}

inBrowser("a finding keeps its words and the focus on the timeline, and opens its culprit's lanes", async (page) => {
  await open(page, secondHostIsLate());
  const card = page.locator("[data-finding]").first();
  const title = await card.locator("h3").innerText();
  const advice = await card.locator(".halves li").last().innerText();
  await card.getByRole("button", { name: "Show on the timeline" }).press("Enter");
  await page.waitForSelector("#traced-finding:focus");
  assert.equal(await page.innerText("#traced-finding h3"), title);
  await page.waitForSelector(".gutter .culprit");
  assert.deepEqual(await page.locator(".gutter [aria-expanded=true]").allInnerTexts(), [
    "All GPUs",
    "Critical path",
    "GPU 1, pid 11",
  ]);
  await page.getByRole("button", { name: "More" }).click();
  assert.ok((await page.innerText("#traced-finding")).includes(advice));
  await page.goBack();
  await card.locator("button:focus").waitFor();
});

inBrowser("a step links to its place", async (page) => {
  await open(page, write("trace.json", torchTrace()));
  await tab(page, "Steps");
  await page.getByTitle("Show on the timeline").nth(2).click();
  const { start, end } = await drawn(page);
  assert.ok(start < 3_100_000 && end > 4_600_000 && end - start < 2_000_000);
});

inBrowser("the TP4 run's first finding shows one GPU starved while three wait", REAL, async (page) => {
  await open(page, entries(TP4));
  await page.click("[data-finding] h3");
  await drawn(page);
  const shares = await page.evaluate(() => {
    const canvas = document.querySelector("#timeline");
    const share = (gpu, tone) => {
      const top = document.querySelector(`.gutter span[title="GPU ${gpu}"]`).offsetTop;
      const { data } = canvas.getContext("2d").getImageData(0, top + 2, canvas.width, 1);
      const colour = parseInt(getComputedStyle(canvas).getPropertyValue(`--${tone}`).slice(1), 16);
      const pixels = Array.from(
        { length: canvas.width },
        (_, x) => (data[4 * x] << 16) | (data[4 * x + 1] << 8) | data[4 * x + 2],
      );
      return pixels.filter((pixel) => pixel === colour).length / canvas.width;
    };
    return [0, 1, 2, 3].map((gpu) => ({ starved: share(gpu, "starved"), waiting: share(gpu, "wait") }));
  });
  const roles = shares.map(({ starved, waiting }) => {
    if (starved > 0.2 && waiting < 0.1) return "starved";
    if (waiting > 0.2 && starved < 0.1) return "waits";
    return "neither";
  });
  assert.deepEqual(roles.sort(), ["starved", "waits", "waits", "waits"], JSON.stringify(shares));
});
