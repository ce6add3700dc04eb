import assert from "node:assert/strict";

import { REAL, TP4, download, entries, inBrowser, job, open, report, shows, tab, torchTrace, write } from "./harness.mjs";

const drawn = async (page) => (await (await page.waitForSelector("#timeline[data-view]")).getAttribute("data-view")).split(" ").map(Number);

/** The view, in nanoseconds, once `action` has changed it. */
async function moved(page, action) {
  const before = (await drawn(page)).join(" ");
  await action();
  await page.waitForSelector(`#timeline:not([data-view="${before}"])`);
  await page.waitForTimeout(150);
  return drawn(page);
}

/** Where a moment lies on a lane, on the screen. */
async function spot(page, lane, ns) {
  const [[start, end], box, label] = [await drawn(page), await page.locator("#timeline").boundingBox(), await page.locator(`.gutter span[title="${lane}"]`).first().boundingBox()];
  return [box.x + (box.width * (ns - start)) / (end - start), label.y + label.height / 2];
}

async function drag(page, [x, y], toX) {
  await page.mouse.move(x, y);
  await page.mouse.down();
  await page.mouse.move(toX, y, { steps: 4 });
  await page.mouse.up();
}

async function openTimeline(page) {
  await open(page, write("trace.json", torchTrace()));
  await tab(page, "Timeline");
  return drawn(page);
}

const length = ([start, end]) => end - start;

inBrowser("keys, the wheel, a drag and the strip move the view", async (page) => {
  const whole = await openTimeline(page);
  const near = await moved(page, () => page.keyboard.press("w"));
  assert.ok(length(near) < length(whole));
  const right = await moved(page, () => page.keyboard.press("d"));
  assert.ok(right[0] > near[0] && length(right) === length(near));
  assert.ok((await moved(page, () => page.keyboard.press("a")))[0] < right[0]);
  assert.ok(length(await moved(page, () => page.keyboard.press("s"))) > length(near));
  await page.mouse.move(800, 400);
  const zoomed = await moved(page, () => page.mouse.wheel(0, -200));
  assert.ok(length(zoomed) < length(near));
  const dragged = await moved(page, () => drag(page, [800, 400], 750));
  assert.ok(dragged[0] > zoomed[0]);
  assert.ok((await moved(page, () => page.click("#strip", { position: { x: 5, y: 10 } })))[0] < zoomed[0]);
});

inBrowser("hover and click tell a kernel and its launch, and search finds it", async (page) => {
  await openTimeline(page);
  // The first kernel runs from 100 to 200 µs after the first label begins.
  const first = await spot(page, "stream 7", 150_000);
  await page.mouse.move(...first);
  assert.match(await page.innerText("[role=tooltip]"), /sm90_gemm[^]*100 µs/);
  await page.mouse.click(...first);
  assert.match(await page.innerText("#details"), /cudaLaunchKernel, 98.0 µs earlier/);
  await page.fill("#search", "FLASH");
  await page.press("#search", "Enter");
  await shows(page, "1 of 120");
  assert.match(await page.innerText("#details"), /flash_fwd_kernel/);
});

inBrowser("a selected range can be exported and analysed", async (page) => {
  await openTimeline(page);
  // From inside the last kernel of step 1 to inside that of step 4. A step takes 1.5 ms.
  const [from, to] = [await spot(page, "stream 7", 1_575_000), await spot(page, "stream 7", 6_075_000)];
  await page.keyboard.down("Shift");
  await drag(page, from, to[0]);
  await page.keyboard.up("Shift");
  const { traceEvents } = JSON.parse(await download(page, "#export-range"));
  assert.equal(traceEvents.filter((event) => event.cat === "kernel").length, 61);
  await job(page, page.click("#analyse-range"));
  assert.equal((await report(page)).metrics.gpus[0].kernel_count, 60);
  await job(page, page.click("#reset-range"));
  assert.equal((await report(page)).metrics.gpus[0].kernel_count, 240);
});

inBrowser("a step links to its place", async (page) => {
  await open(page, write("trace.json", torchTrace()));
  await tab(page, "Steps");
  await page.getByTitle("Show on the timeline").nth(2).click();
  const [start, end] = await drawn(page);
  assert.ok(start < 3_100_000 && end > 4_600_000 && end - start < 2_000_000);
});

inBrowser(
  "the TP4 run's first finding shows one GPU starved while three wait",
  async (page) => {
    await open(page, entries(TP4));
    await page.click("[data-finding] h3");
    await drawn(page);
    const shares = await page.evaluate(() => {
      const canvas = document.querySelector("#timeline");
      const share = (gpu, tone) => {
        const top = document.querySelector(`.gutter span[title="GPU ${gpu}"]`).offsetTop;
        const { data } = canvas.getContext("2d").getImageData(0, top + 2, canvas.width, 1);
        const colour = parseInt(getComputedStyle(canvas).getPropertyValue(`--${tone}`).slice(1), 16);
        const pixels = Array.from({ length: canvas.width }, (_, x) => (data[4 * x] << 16) | (data[4 * x + 1] << 8) | data[4 * x + 2]);
        return pixels.filter((pixel) => pixel === colour).length / canvas.width;
      };
      return [0, 1, 2, 3].map((gpu) => ({ starved: share(gpu, "starved"), waiting: share(gpu, "wait") }));
    });
    const roles = shares.map(({ starved, waiting }) => (starved > 0.2 && waiting < 0.1 ? "starved" : waiting > 0.2 && starved < 0.1 ? "waits" : "neither"));
    assert.deepEqual(roles.sort(), ["starved", "waits", "waits", "waits"], JSON.stringify(shares));
  },
  REAL,
);
