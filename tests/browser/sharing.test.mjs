// One finding by itself, and report.html.
import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";

import { bundle, download, inBrowser, job, open, report, tab, torchTrace, write } from "./harness.mjs";

const COPY = "[data-finding] >> text=Copy as Markdown";

async function copied(page) {
  await page.click(COPY);
  await page.getByRole("button", { name: "Copied" }).waitFor();
  return page.evaluate(() => navigator.clipboard.readText());
}

inBrowser("a finding is copied as Markdown, without leaving the tab, and obeys redaction", async (page) => {
  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await open(page, write("secret.json", torchTrace({ gemm: "secret_gemm" })));
  const [{ title }] = (await report(page)).findings;
  const markdown = await copied(page);
  assert.ok(markdown.startsWith(`### ${title}`) && markdown.includes("secret"), markdown);
  await tab(page, "Report");
  await job(page, page.check("#redact"));
  await tab(page, "Findings");
  assert.doesNotMatch(await copied(page), /secret/);
});

inBrowser("without a clipboard the Markdown is a file, and the picture is a PNG", async (page) => {
  await open(page, write("trace.json", torchTrace()));
  await page.evaluate(() => Object.defineProperty(navigator, "clipboard", { value: undefined }));
  assert.match((await download(page, COPY)).toString(), /^### /);
  const png = await download(page, "[data-finding] >> text=Save as picture");
  assert.equal(png.toString("latin1", 1, 4), "PNG");
  // The header has the width and the height from byte 16.
  assert.ok(png.readUInt32BE(16) > 1000 && png.readUInt32BE(20) > 400);
});

inBrowser("report.html can be downloaded by itself", async (page) => {
  await open(page, write("trace.json", torchTrace()));
  await tab(page, "Report");
  assert.equal((await download(page, ".reports >> text=report.html")).toString(), (await bundle(page))["report.html"]);
});

inBrowser("report.html prints with margins, and on white whatever the screen's theme", async (page) => {
  await open(page, write("trace.json", torchTrace()));
  await page.goto(pathToFileURL(write("report.html", (await bundle(page))["report.html"])).href);
  await page.emulateMedia({ media: "print", colorScheme: "dark" });
  const printed = await page.evaluate(() => ({
    margin: [...document.styleSheets[0].cssRules].find((rule) => rule instanceof CSSPageRule).style.margin,
    card: getComputedStyle(document.querySelector(".card")).backgroundColor,
  }));
  assert.deepEqual(printed, { margin: "12mm", card: "rgb(255, 255, 255)" });
});
