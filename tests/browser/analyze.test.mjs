import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { gzipSync } from "node:zlib";

import {
  HOME,
  SINGLE_FILE,
  bundle,
  download,
  drop,
  inBrowser,
  job,
  open,
  pages,
  panel,
  report,
  sample,
  scratch,
  shows,
  slowAnalysis,
  tab,
  torchTrace,
  write,
} from "./harness.mjs";

inBrowser("the sample is marked synthetic, and its saved report reopens to the same pages and files", async (page) => {
  await sample(page);
  assert.equal(await page.innerText(".mark"), "synthetic");
  const files = await bundle(page);
  const shown = await pages(page);
  assert.match(shown.Communication, /NVLink during collectives/);
  await open(page, write("saved.sqlite", files["report.json"]));
  assert.deepEqual(await bundle(page), files);
  assert.deepEqual(await pages(page), shown);
  await tab(page, "Report");
  await shows(page, "What to do next");
  assert.equal((await download(page, "text=tables/kernels.csv")).toString(), files["tables/kernels.csv"]);
});

inBrowser("a bad file is explained, and the open report stays", async (page) => {
  await open(page, write("empty.sqlite", ""), "error");
  assert.match(await page.innerText("[role=alert]"), /is empty/);
  await open(page, write("good", gzipSync(torchTrace())));
  await open(page, write("run.nsys-rep", "NVIDIA Tegra Profiler Report"), "error");
  assert.match(await page.innerText("[role=alert]"), /nsys export --type sqlite .*-o run.sqlite run.nsys-rep/);
  assert.equal((await report(page)).metrics.gpus[0].kernel_count, 240);
});

inBrowser("a name from a trace stays text in every view", async (page) => {
  const name = "<img src=x onerror=alert(1)><u>|gemm";
  await open(page, write("trace.json", torchTrace({ gemm: name })));
  await page.evaluate(() => {
    const observer = new MutationObserver(() => {
      window.injected ||= document.querySelector("img, u");
    });
    observer.observe(document.body, { subtree: true, childList: true });
  });
  assert.ok((await pages(page)).Kernels.includes("<img src=x"));
  await tab(page, "Report");
  assert.ok((await page.innerText(".markdown")).includes("<img src=x"));
  assert.equal(await page.evaluate(() => window.injected), null);
});

inBrowser("redacting takes the names out of the bundle", async (page) => {
  await open(page, write("secret.json", torchTrace({ gemm: "secret_gemm" })));
  await tab(page, "Report");
  await job(page, page.check("#redact"));
  assert.doesNotMatch(Object.values(await bundle(page)).join(), /secret/);
});

inBrowser("tables sort and filter, and tabs follow the arrow keys", async (page) => {
  await sample(page);
  await tab(page, "Kernels");
  await page.keyboard.press("ArrowUp");
  await page.getByRole("tab", { name: "Kernels", selected: false }).waitFor();
  await page.keyboard.press("ArrowDown");
  const table = page.locator(".card", { has: page.getByLabel("Filter Kernels") });
  await table.getByRole("button", { name: "Runs" }).click();
  await table.getByRole("button", { name: "Runs" }).click();
  // The head and the sampler run once in each of 36 steps on 4 GPUs.
  assert.match(await table.locator("tbody tr").first().innerText(), /\s144\s/);
  await page.getByLabel("Filter Kernels").fill("flashinfer::batch");
  await page.waitForFunction((rows) => rows.querySelectorAll("tbody tr").length === 2, await table.elementHandle());
});

for (const [where, url] of Object.entries({ hosted: HOME, "on the single file": SINGLE_FILE })) {
  inBrowser(`a dropped folder is one run, ${where}`, { url }, async (page) => {
    const folder = path.join(scratch, "run");
    fs.mkdirSync(path.join(folder, "node1"), { recursive: true });
    for (const [rank, name] of ["0.json", "node1/1.json"].entries()) {
      fs.writeFileSync(path.join(folder, name), `{"distributedInfo": {"rank": ${rank}}, ${torchTrace().slice(1)}`);
    }
    await drop(page, [folder]);
    await page.waitForSelector("body[data-state=ready]");
    assert.deepEqual(
      (await report(page)).metrics.gpus.map((gpu) => gpu.rank),
      [0, 1],
    );
  });
}

inBrowser("a download straight after ticking Redact waits for it, and a cancel gives no file", async (page) => {
  await open(page, write("secret.json", torchTrace({ gemm: "secret_gemm" })));
  await tab(page, "Report");
  await slowAnalysis(page);
  let downloads = 0;
  page.on("download", () => downloads++);
  await page.check("#redact");
  await page.click("#download-bundle");
  await job(page, page.click("#cancel"));
  assert.equal(await page.isChecked("#redact"), false);
  await page.check("#redact");
  assert.doesNotMatch(Object.values(await bundle(page)).join(), /secret/);
  assert.equal(downloads, 1);
});

inBrowser("Capture has one script, with the flags for what is missing", async (page) => {
  await sample(page);
  await tab(page, "Capture");
  await panel(page);
  const { command } = (await report(page)).analysis.capture.present;
  const shown = await page.locator(".command pre:visible").allInnerTexts();
  assert.equal(shown.filter((text) => text.includes("nsys profile")).length, 1);
  assert.deepEqual(
    shown,
    command
      .split(/^# .*\n/m)
      .slice(1)
      .map((step) => step.trim()),
  );
});

inBrowser("the capture guide gives the chosen engine's commands", async (page) => {
  await page.getByRole("button", { name: "SGLang" }).click();
  await page.getByLabel("Interconnect").check();
  await shows(page, /--gpu-metrics-devices=cuda-visible[^]*sglang.launch_server/);
  await shows(page, /--sample=none/);
  await page.getByLabel("CPU", { exact: true }).check();
  await shows(page, /--python-sampling=true/);
  assert.match(await page.innerText(".costs"), /3 µs a node[^]*resolve-symbols[^]*from one machine/);
  await page.click("#timing-capture summary");
  assert.match(await page.innerText("#timing-capture"), /-o timing [^]*--cuda-graph-trace=graph[^]*--sample=none/);
  await page.getByRole("button", { name: "PyTorch profiler" }).click();
  await shows(page, "SGLANG_TORCH_PROFILER_DIR");
});
