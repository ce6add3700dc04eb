import assert from "node:assert/strict";

import { REAL, bundle, inBrowser, job, nsight, open, report, shows, torchTrace, write } from "./harness.mjs";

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

inBrowser("a longer capture of the same run is the same, and several runs stand side by side", async (page) => {
  await open(page, write("short.json", torchTrace()));
  assert.equal(await verdictAgainst(page, write("long.json", torchTrace({ steps: 50 }))), "same");
  await verdictAgainst(page, write("slow.json", torchTrace({ gemmUs: 200 })));
  await page.getByRole("button", { name: "Total" }).click();
  assert.match(
    await page.locator(".card", { hasText: "Total time per GPU" }).innerText(),
    /long.json\s+75.0 ms\s+slow.json\s+30.0 ms\s+short.json\s+18.0 ms/,
  );
  await job(page, page.getByLabel("Remove long.json").click());
  assert.equal(await page.getAttribute("[data-verdict]", "data-verdict"), "faster");
});

inBrowser("a bad baseline is explained and changes nothing", async (page) => {
  await open(page, write("trace.json", torchTrace()));
  await job(page, page.setInputFiles("input#baseline", write("notes.txt", "hello")), "error");
  assert.equal((await report(page)).comparison, undefined);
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
