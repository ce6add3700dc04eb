// Whatever stops the work, the page says so and stays usable.
import assert from "node:assert/strict";
import fs from "node:fs";

import { inBrowser, job, open, report, sample, settled, shows, tab, torchTrace, write } from "./harness.mjs";

const small = () => write("small.json", torchTrace());

/** Runs `code` in the next worker, ahead of the app's own. */
function sabotage(page, code) {
  return page.evaluate(async (code) => {
    const Real = Worker;
    window.Worker = function (url) {
      window.Worker = Real;
      return new Real(URL.createObjectURL(new Blob([code, ";", window.sources.get(url)], { type: "text/javascript" })));
    };
  }, code);
}

function withWorkerSources(name, body) {
  inBrowser(name, async (page) => {
    await page.addInitScript(() => {
      const create = URL.createObjectURL;
      window.sources = new Map();
      URL.createObjectURL = (blob) => {
        const url = create(blob);
        window.sources.set(url, blob);
        return url;
      };
    });
    await page.reload();
    await settled(page);
    await sample(page);
    await body(page);
  });
}

const HANG = "FileReaderSync.prototype.readAsArrayBuffer = () => { for (;;); }";

withWorkerSources("Cancel stops the work and keeps the last report", async (page) => {
  await sabotage(page, HANG);
  await page.setInputFiles("#open", small());
  await page.waitForSelector("body[data-state=working] progress");
  await job(page, page.click("#cancel"));
  assert.equal((await report(page)).trace.synthetic, true);
});

withWorkerSources("a second drop replaces the one that is being read", async (page) => {
  await sabotage(page, HANG);
  await page.setInputFiles("#open", small());
  await page.waitForSelector("body[data-state=working]");
  await open(page, write("second.json", torchTrace({ steps: 3 })));
  assert.equal((await report(page)).metrics.gpus[0].kernel_count, 60);
});

withWorkerSources("running out of memory is named", async (page) => {
  // Takes all the memory that WebAssembly can have, as a huge trace would.
  const exhaust = `const Real = WebAssembly.Instance;
    WebAssembly.Instance = function (...args) {
      const instance = new Real(...args);
      instance.exports.memory.grow(65530 - instance.exports.memory.buffer.byteLength / 65536);
      return instance;
    }`;
  await sabotage(page, exhaust);
  await open(page, small(), "error");
  assert.match(await page.innerText("[role=alert]"), /ran out of memory/);
  await open(page, small());
});

withWorkerSources("a worker that crashes later leaves the report, and the trace can be read again", async (page) => {
  await open(page, small());
  await page.waitForTimeout(200);
  await page
    .workers()
    .at(-1)
    .evaluate(() => (self.onmessage = () => null.crash));
  await tab(page, "Kernels");
  await shows(page, "The work stopped on a fault");
  await shows(page, "Largest kernels");
  await page.getByText("Dismiss").click();
  await tab(page, "Timeline");
  await job(page, page.getByText("Read the trace again").click());
  await page.waitForSelector("#timeline[data-view]");
});

inBrowser("a file that changed on disk is named", async (page) => {
  const file = small();
  await page.evaluate(() =>
    document.body.append(Object.assign(document.createElement("input"), { type: "file", id: "earlier" })),
  );
  await page.setInputFiles("#earlier", file);
  // The browser notes a file's date when it is first looked at.
  await page.evaluate(() => document.querySelector("#earlier").files[0].size);
  fs.writeFileSync(file, torchTrace({ steps: 2 }));
  fs.utimesSync(file, 1, 1);
  const pick = page.evaluate(() => {
    const input = document.querySelector("#open");
    input.files = document.querySelector("#earlier").files;
    input.dispatchEvent(new Event("change", { bubbles: true }));
  });
  await job(page, pick, "error");
  assert.match(await page.innerText("[role=alert]"), /changed or moved/);
  await open(page, file);
});
