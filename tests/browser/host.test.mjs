import assert from "node:assert/strict";

import { inBrowser, open, shows, tab, write } from "./harness.mjs";

/** Eleven kernels of 2 ms. In each of the ten gaps between them, `serve` calls `parse` for 6 ms and `log` for 2. */
function traceWithFrames() {
  const events = [];
  const add = (cat, name, ts, dur, args = {}) => events.push({ ph: "X", cat, name, pid: 1, tid: 1, ts, dur, args });
  add("python_function", "app.py(1): serve", 0, 120_000);
  for (let round = 0; round < 11; round++) {
    const start = 1000 + round * 10_000;
    add("cuda_runtime", "cudaLaunchKernel", start - 1, 1, { correlation: start });
    add("kernel", "sm90_gemm", start, 2000, { correlation: start, device: 0, stream: 7 });
    add("python_function", "app.py(5): busy", start, 2000);
    add("python_function", "app.py(10): parse", start + 2000, 6000);
    add("python_function", "app.py(20): log", start + 8000, 2000);
  }
  return JSON.stringify({ traceEvents: events });
}

inBrowser("the flame graph divides up the idle time alone, and zooms", async (page) => {
  await open(page, write("trace.json", traceWithFrames()));
  await tab(page, "Host code");
  const box = (name) => page.locator(".flame").getByRole("button", { name });
  const width = async (name) => (await box(name).boundingBox()).width;
  const share = async (name) => Math.round((100 * (await width(name))) / (await width("GPU idle")));
  assert.equal(await share("parse"), 75);
  assert.equal(await share("log"), 25);
  assert.equal(await box("busy").count(), 0);

  await box("log").click();
  await box("parse").waitFor({ state: "hidden" });
  assert.equal(await share("log"), 100);
  await shows(page, "app.py(20): log: 20.0 ms");
  await box("GPU idle").click();
  assert.equal(await share("parse"), 75);
});
