// Privacy, offline use, the single file and Firefox.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { gzipSync } from "node:zlib";

import puppeteer from "puppeteer-core";

import { files, listen } from "../../scripts/lib/server.mjs";
import {
  HOME,
  SINGLE_FILE,
  SITE,
  bundle,
  inBrowser,
  open,
  report,
  sample,
  scratch,
  settled,
  tab,
  torchTrace,
  unzip,
  write,
} from "./harness.mjs";

for (const [where, url] of Object.entries({ hosted: HOME, "from disk": SINGLE_FILE })) {
  inBrowser(
    `${where}: the main job works, and neither the page nor its worker can send anything`,
    { url },
    async (page) => {
      await sample(page);
      assert.equal((await report(page)).findings[0].id, "launch-bound");
      const heard = [];
      const listener = await listen((request, response) => {
        heard.push(request.url);
        response.end();
      });
      const attempt = (target) =>
        fetch(target, { mode: "no-cors", method: "POST", body: "secret" }).then(
          () => "sent",
          () => "blocked",
        );
      try {
        for (const scope of [page, page.workers()[0]]) {
          assert.equal(await scope.evaluate(attempt, `${listener.origin}/app`), "blocked");
          assert.equal(await scope.evaluate(attempt, HOME), "blocked");
        }
        await page.evaluate(
          (src) =>
            Object.assign(new Image(), { src })
              .decode()
              .catch(() => {}),
          `${listener.origin}/image`,
        );
        // A worker from a URL would escape the policy.
        const violation = await page.evaluate(
          () =>
            new Promise((done) => {
              addEventListener("securitypolicyviolation", (event) => {
                if (event.effectiveDirective === "worker-src") done("blocked");
              });
              try {
                new Worker("sw.js");
              } catch {
                done("blocked");
              }
            }),
        );
        assert.equal(violation, "blocked");
        // A page without the policy does reach the listener.
        const plainPage = await page.context().newPage();
        const response = await plainPage.goto(`${listener.origin}/control`);
        assert.equal(response.status(), 200);
        assert.deepEqual(
          heard.filter((url) => url !== "/favicon.ico"),
          ["/control"],
        );
      } finally {
        listener.close();
      }
    },
  );
}

inBrowser("nothing is stored but the page itself", async (page) => {
  await open(page, write("trace.json", torchTrace()));
  await bundle(page);
  await tab(page, "Timeline");
  const stored = await page.evaluate(async () => {
    await navigator.serviceWorker.ready;
    const requests = await Promise.all((await caches.keys()).map(async (name) => (await caches.open(name)).keys()));
    const onDisk = await Array.fromAsync((await navigator.storage.getDirectory()).keys());
    return [
      ...requests.flat().map((request) => request.url),
      ...onDisk,
      ...(await indexedDB.databases()),
      ...Object.keys({ ...localStorage, ...sessionStorage }),
      document.cookie,
      location.hash,
    ];
  });
  assert.deepEqual(stored.filter(Boolean), [HOME]);
});

inBrowser("after one visit the page works with its server gone, and an update arrives whole", async (page) => {
  const folder = path.join(scratch, "site");
  fs.cpSync(SITE, folder, { recursive: true });
  const html = fs.readFileSync(path.join(SITE, "index.html"), "utf8");
  let port = 0;
  for (const title of ["Stallscope", "Updated"]) {
    fs.writeFileSync(path.join(folder, "index.html"), html.replace("<title>Stallscope", `<title>${title}`));
    const server = await listen(files(folder, "/app/"), port);
    // The update must come from the same origin, or it would be another site.
    port = Number(new URL(server.origin).port);
    await page.goto(`${server.origin}/app/`);
    await page.evaluate(async (title) => {
      await navigator.serviceWorker.ready;
      let cached;
      while (!cached?.includes(`<title>${title}`)) {
        const response = await caches.match(location.href);
        cached = await response?.text();
      }
    }, title);
    server.close();
    await page.goto(`${server.origin}/app/?window=all`);
    assert.equal(await settled(page), "empty");
    assert.equal(await page.title(), title);
    await sample(page);
  }
});

test("the first load is under 3 MB gzipped", () => {
  assert.deepEqual(fs.readdirSync(SITE).sort(), ["index.html", "stallscope.html", "sw.js"]);
  assert.ok(gzipSync(fs.readFileSync(path.join(SITE, "index.html"))).length < 3_000_000);
});

test("Firefox does the main job and plans, hosted and from disk", async () => {
  const downloads = fs.mkdtempSync(path.join(scratch, "downloads"));
  const extraPrefsFirefox = { "browser.download.dir": downloads, "browser.download.folderList": 2 };
  const firefox = await puppeteer.launch({
    browser: "firefox",
    executablePath: process.env.FIREFOX,
    extraPrefsFirefox,
  });
  const downloadKernelCounts = async (page) => {
    const zip = path.join(downloads, "stallscope-bundle.zip");
    await page.click("#download-bundle");
    // While it downloads, Firefox keeps an empty file of that name and a partial one beside it.
    const isComplete = () =>
      fs.readdirSync(downloads).length === 1 && fs.statSync(zip, { throwIfNoEntry: false })?.size > 0;
    for (let tries = 0; tries < 300 && !isComplete(); tries++) await setTimeout(100);
    const { metrics } = JSON.parse(unzip(fs.readFileSync(zip))["report.json"]);
    fs.rmSync(zip);
    return metrics.gpus.map((gpu) => gpu.kernel_count);
  };
  try {
    for (const url of [HOME, SINGLE_FILE]) {
      const page = await firefox.newPage();
      await page.setViewport({ width: 1400, height: 900 });
      await page.goto(url);
      await (await page.waitForSelector("#sample")).click();
      await page.waitForSelector("body[data-state=ready]");
      // 36 steps of 24 layers of 14 kernels, and 2 more.
      assert.deepEqual(await downloadKernelCounts(page), Array(4).fill(36 * (24 * 14 + 2)));
      await (await page.$("input#open")).uploadFile(write("trace.json.gz", gzipSync(torchTrace())));
      await page.waitForSelector('.opened [title="trace.json.gz"]');
      assert.deepEqual(await downloadKernelCounts(page), [240]);
      await page.click("[data-finding] h3");
      await page.waitForSelector("#timeline[data-view]");
      await page.evaluate(() => (location.hash = "plan=1&view=size&gpus=32"));
      await page.waitForFunction(() => document.querySelector("#plan")?.textContent.includes("serve Qwen3 32B"));
    }
  } finally {
    await firefox.close();
  }
});
