// The tabs, Back and Forward, and the warning before leaving.
import assert from "node:assert/strict";

import {
  HOME,
  REAL,
  TP4,
  bundle,
  entries,
  inBrowser,
  job,
  open,
  pages,
  panel,
  sample,
  settled,
  tab,
  tabTitles,
  torchTrace,
  write,
} from "./harness.mjs";

const isChosen = (page, name) => page.getByRole("tab", { name, selected: true }).waitFor();
const workspace = (page, name) => job(page, page.getByRole("button", { name, exact: true }).click());
const scrollTop = (page) => page.evaluate(() => Math.round(scrollY));

inBrowser("ten tabs name the five summaries, and each of those that is missing says why", async (page) => {
  await open(page, write("trace.json", torchTrace()));
  assert.equal((await tabTitles(page)).length, 10);
  for (const word of ["Kernels", "NCCL", "Barriers", "launches", "NVLink"]) {
    await page.getByRole("tab", { name: word }).click();
    assert.match(await panel(page), new RegExp(word, "i"));
  }
  assert.match(await panel(page), /No collective kernel ran.* capture all ranks.*no NVLink counters.*--gpu-metrics/);
  const { Steps, Kernels } = await pages(page);
  assert.doesNotMatch(Steps, /NVTX/);
  assert.match(Kernels, /Not available for this run .*Counters The trace has no/);
});

inBrowser("a tab with nothing to show is left out, and Capture says why", async (page) => {
  await open(page, "tests/saved/bundle-format-1.zip");
  const titles = await tabTitles(page);
  assert.ok(!titles.includes("Timeline") && !titles.includes("What if"));
  await tab(page, "Capture");
  assert.match(await page.innerText(".reasons"), /Timeline\s+A saved report holds no events/);
});

inBrowser("Back and Forward move between topics, and find each scrolled as it was left", async (page) => {
  await sample(page);
  await page.mouse.wheel(0, 500);
  await page.waitForFunction(() => scrollY === 500);
  await panel(page);
  await tab(page, "Launches");
  await page.waitForFunction(() => document.querySelector("#topic-launches").getBoundingClientRect().top < 200);
  const atLaunches = await scrollTop(page);
  await tab(page, "Timeline");
  await page.goBack();
  await isChosen(page, "Idle time");
  await page.waitForFunction((top) => Math.abs(scrollY - top) < 2, atLaunches);
  await page.goBack();
  await page.locator(".topics").getByRole("button", { name: "Causes", pressed: true }).waitFor();
  await page.goBack();
  await isChosen(page, "Findings");
  await page.waitForFunction(() => scrollY === 500);
  await page.goForward();
  await isChosen(page, "Idle time");
  assert.equal(page.url(), HOME);
});

inBrowser("Back crosses between the workspaces, keeps the plan's fields, and so does a reload", async (page) => {
  await sample(page);
  await workspace(page, "Plan");
  await job(page, tab(page, "Size a deployment"));
  await job(page, page.fill("#field-gpus", "16"));
  await workspace(page, "Analyze");
  await isChosen(page, "Findings");
  assert.match(page.url(), /#plan=1.*gpus=16/);
  await page.goBack();
  await isChosen(page, "Size a deployment");
  await page.goBack();
  await page.locator("#view-0[aria-selected=true]").waitFor();
  await page.waitForURL(/gpus=16/);
  await page.goBack();
  await isChosen(page, "Findings");
  await page.reload();
  assert.equal(await settled(page), "empty");
  await workspace(page, "Plan");
  await job(page, tab(page, "Size a deployment"));
  assert.equal(await page.inputValue("#field-gpus"), "16");
});

inBrowser("Back from a link to another plan brings the first one back", async (page) => {
  for (const gpus of [16, 32]) {
    await page.goto(`${HOME}#plan=1&view=size&gpus=${gpus}`);
    await page.waitForFunction((gpus) => document.querySelector("#field-gpus")?.value === `${gpus}`, gpus);
  }
  await page.goBack();
  await page.waitForFunction(() => document.querySelector("#field-gpus").value === "16");
  await page.goBack();
  await page.waitForSelector("#sample");
});

/** Tries to leave, stays if asked, and says whether it was. */
async function warnsOnLeaving(page) {
  // A browser asks only on a page that was clicked.
  await page.click("h1");
  const asked = page.waitForEvent("dialog").then((dialog) => dialog.dismiss().then(() => true));
  const reloaded = page.waitForEvent("load").then(() => false);
  await page.evaluate(() => setTimeout(() => location.reload()));
  const warned = await Promise.any([asked, reloaded]);
  await settled(page);
  return warned;
}

inBrowser("leaving warns while a run is open that is in no file", async (page) => {
  await open(page, write("trace.json", torchTrace()));
  assert.equal(await warnsOnLeaving(page), true);
  await isChosen(page, "Findings");
  await bundle(page);
  assert.equal(await warnsOnLeaving(page), false);
});

inBrowser("leaving does not warn on the empty page", async (page) => {
  assert.equal(await warnsOnLeaving(page), false);
});

inBrowser("no table is clipped at 900 or 1440 pixels", REAL, async (page) => {
  await open(page, entries(TP4));
  const clipped = (tables) =>
    tables.filter((one) => one.scrollWidth > one.clientWidth).map((one) => one.closest(".card").innerText.slice(0, 40));
  for (const width of [900, 1440]) {
    await page.setViewportSize({ width, height: 900 });
    for (const name of [
      "What if",
      "Steps",
      "Kernels",
      "Layers",
      "Roofline",
      "Operators",
      "Triage",
      "Idle time",
      "Communication",
      "Capture",
    ]) {
      await tab(page, name);
      await panel(page);
      assert.deepEqual(await page.locator("#panel .scroll").evaluateAll(clipped), [], `${name} at ${width}`);
    }
  }
});
