import assert from "node:assert/strict";

import { REAL, bundle, drop, inBrowser, job, nsight, open, report, shows, tab, torchTrace, write } from "./harness.mjs";

async function verdictAgainst(page, baseline) {
  await job(page, page.setInputFiles("input#baseline", baseline));
  return page.getAttribute("[data-verdict]", "data-verdict");
}

inBrowser("a slower category is named, against a saved report, and goes into the bundle", async (page) => {
  await open(page, write("before.json", torchTrace()));
  const saved = write("report.json", (await bundle(page))["report.json"]);
  await open(page, write("after.json", torchTrace({ gemmUs: 105, steps: 30 })));
  assert.equal(await verdictAgainst(page, saved), "slower");
  await shows(page, "The largest part of the change is GEMM: 50.0 µs per step");
  assert.match((await bundle(page))["tables/comparison_parts.csv"], /GEMM,1000000,1050000,50000/);
});

inBrowser("the category is still named once the run has been analysed anew", async (page) => {
  await open(page, write("after.json", torchTrace({ gemmUs: 105, steps: 30 })));
  await verdictAgainst(page, write("before.json", torchTrace()));
  await tab(page, "Options");
  await page.getByRole("button", { name: "Whole capture" }).click();
  await job(page, page.click("#apply"));
  await tab(page, "Compare");
  await shows(page, "The largest part of the change is GEMM: 50.0 µs per step");
});

inBrowser("a longer capture of the same run is the same, and several runs stand side by side", async (page) => {
  await open(page, write("short.json", torchTrace()));
  assert.equal(await verdictAgainst(page, write("long.json", torchTrace({ steps: 50 }))), "same");
  await verdictAgainst(page, write("slow.json", torchTrace({ gemmUs: 200 })));
  await page.getByRole("button", { name: "Total" }).click();
  assert.match(
    await page.locator(".card", { hasText: "Total time per GPU" }).innerText(),
    /long.json\s+75.0 ms\s+Baseline: slow.json\s+30.0 ms\s+This run: short.json\s+18.0 ms/,
  );
  await job(page, page.getByLabel("Remove long.json").click());
  assert.equal(await page.getAttribute("[data-verdict]", "data-verdict"), "faster");
});

inBrowser("a bad baseline is explained and changes nothing", async (page) => {
  await open(page, write("trace.json", torchTrace()));
  await job(page, page.setInputFiles("input#baseline", write("notes.txt", "hello")), "error");
  assert.equal((await report(page)).comparison, undefined);
});

const chips = async (page) => (await page.locator(".chip").allTextContents()).map((text) => text.replace("×", ""));

inBrowser("a drop anywhere on Compare is a baseline, and runs that are picked together stay apart", async (page) => {
  await open(page, write("now.json", torchTrace()));
  const saved = (await bundle(page))["report.json"];
  await verdictAgainst(page, [
    write("a.json", torchTrace({ gemmUs: 200 })),
    write("b.json", torchTrace({ steps: 20 })),
  ]);
  assert.deepEqual(await chips(page), ["a.json", "b.json"]);
  await drop(page, [write("c.json", torchTrace({ steps: 9 }))], { x: 700, y: 880 });
  await page.getByLabel("Remove c.json").waitFor();
  await verdictAgainst(page, [write("one.json", saved), write("two.json", saved)]);
  const rank = (rank) => write(`${rank}.json`, `{"distributedInfo": {"rank": ${rank}}, ${torchTrace().slice(1)}`);
  await verdictAgainst(page, [rank(0), rank(1)]);
  assert.equal((await chips(page)).length, 6);
  assert.equal(await page.innerText(".opened strong"), "now.json");
});

inBrowser("the comparison of a reopened report can be removed", async (page) => {
  await open(page, write("now.json", torchTrace()));
  await verdictAgainst(page, write("before.json", torchTrace({ gemmUs: 200 })));
  await open(page, write("report.json", (await bundle(page))["report.json"]));
  await tab(page, "Compare");
  await job(page, page.getByRole("button", { name: "Remove this comparison" }).click());
  await shows(page, "Did your change help?");
  assert.equal((await report(page)).comparison, undefined);
});

inBrowser("a baseline follows a change of window", REAL, async (page) => {
  const run = nsight("mamba2.8b_generate_graphs");
  await open(page, run);
  await verdictAgainst(page, run);
  assert.notEqual(await page.getAttribute(".chip", "title"), "The whole capture.");
  await tab(page, "Options");
  await page.getByRole("button", { name: "Whole capture" }).click();
  await job(page, page.click("#apply"));
  await tab(page, "Compare");
  assert.equal(await page.getAttribute(".chip", "title"), "The whole capture.");
  await shows(page, "Findings");
  assert.equal(await page.getByRole("cell", { name: "new", exact: true }).count(), 0);
});

inBrowser("real pairs: graphs beat eager, and captures shorter than a step get no verdict", REAL, async (page) => {
  await open(page, nsight("cs336_2.7b_graphs"));
  assert.equal(await verdictAgainst(page, nsight("cs336_2.7b_eager")), "faster");
  // real_comparisons.rs has the SQL behind these.
  await shows(page, "781 ms against 841 ms");
  await open(page, nsight("fastvideo_2gpu_nccl_after"));
  assert.equal(await verdictAgainst(page, nsight("fastvideo_2gpu_nccl_before")), "inconclusive");
  await shows(page, "ncclDevKernel_SendRecv");
});

inBrowser("of two runs that are dropped together, one opens and the other is offered", async (page) => {
  const files = [write("a.json", torchTrace({ gemmUs: 200 })), write("b.json", torchTrace())];
  await open(page, files);
  assert.equal(await page.innerText(".opened strong"), "b.json");
  await job(page, page.getByRole("button", { name: "Open it instead" }).click());
  assert.equal(await page.innerText(".opened strong"), "a.json");
  await job(page, page.getByRole("button", { name: "Compare with it" }).click());
  assert.equal(await page.getAttribute("[data-verdict]", "data-verdict"), "slower");
});
