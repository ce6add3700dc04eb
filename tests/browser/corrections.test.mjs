// The form above Layers and Roofline.
import assert from "node:assert/strict";
import path from "node:path";

import {
  REAL,
  SHARED,
  TP4,
  bundle,
  entries,
  inBrowser,
  job,
  open,
  panel,
  report,
  sample,
  settled,
  tab,
  write,
} from "./harness.mjs";

const setup = async (page) => (await report(page)).analysis.setup.present;
const field = (page, name) => page.locator("#corrections").getByLabel(name, { exact: true });

inBrowser("a correction is applied by Enter, is shown in both views, and can be undone", async (page) => {
  await sample(page);
  await tab(page, "Layers");
  const found = await setup(page);
  await field(page, "GPU").selectOption("l4");
  await field(page, "Tensor parallel").fill("none");
  await job(page, field(page, "Tensor parallel").press("Enter"), "error");
  await field(page, "Tensor parallel").fill("2");
  await job(page, field(page, "Tensor parallel").press("Enter"));
  const { device, tp } = await setup(page);
  assert.deepEqual(device, { value: "l4", source: "user" });
  assert.deepEqual(tp, { value: 2, source: "user" });
  await tab(page, "Roofline");
  assert.equal(await field(page, "GPU").inputValue(), "l4");
  const saved = write("report.json", (await bundle(page))["report.json"]);
  await job(page, page.getByRole("button", { name: "Undo all" }).click());
  assert.deepEqual(await setup(page), found);

  await open(page, saved);
  await tab(page, "Roofline");
  await panel(page);
  assert.match(await page.innerText("#corrections"), /needs the trace itself.*Plan from this trace/s);
});

inBrowser("a plan is made from a trace at one click, and leaving warns until it is saved", REAL, async (page) => {
  await open(page, entries(TP4));
  await bundle(page);
  await tab(page, "Roofline");
  await panel(page);
  await job(page, page.getByRole("button", { name: "Plan from this trace" }).click());
  assert.match(await page.innerText("#answer"), /4 × GB300/);
  const warns = () => page.evaluate(() => !dispatchEvent(new Event("beforeunload", { cancelable: true })));
  assert.deepEqual([await warns(), new URL(page.url()).hash], [true, ""]);
  await page.click("#plan-save");
  await page.waitForURL(/#plan=1/);
  assert.equal(await warns(), false);
  await page.goBack();
  await page.waitForSelector("#corrections");
});

inBrowser("a model's config leads into a plan for that model", REAL, async (page) => {
  await open(page, entries(TP4));
  await tab(page, "Layers");
  await page.setInputFiles("#floor-open", path.join(SHARED, "planning/models/llm/Qwen--Qwen3-30B-A3B.json"));
  await page.waitForSelector("#answer");
  await settled(page);
  assert.match(await page.innerText("#answer"), /4 × GB300/);
});
