import assert from "node:assert/strict";

import {
  REAL,
  download,
  inBrowser,
  job,
  nsight,
  open,
  report,
  sample,
  shows,
  tab,
  torchTrace,
  write,
} from "./harness.mjs";

const COUNTING = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";

async function run(page, sql) {
  await page.fill("textarea#sql", sql);
  await page.press("textarea#sql", "Control+Enter");
}

function inConsole(name, body) {
  inBrowser(name, async (page) => {
    await sample(page);
    await tab(page, "SQL");
    await body(page);
  });
}

inConsole("the schema has row counts, and every example runs", async (page) => {
  await page.locator(".schema summary", { hasText: /^TARGET_INFO_GPU4$/ }).waitFor();
  const examples = {
    "Kernel totals": "runs",
    "API totals": "calls",
    "Kernels with their launches": "latency_ns",
    "Longest NVTX ranges": "length_ns",
    "Copies by kind": "copies",
  };
  for (const [title, column] of Object.entries(examples)) {
    await page.getByText(title).click();
    await page.locator("#sql-result th", { hasText: column }).waitFor();
  }
});

inConsole("results are paged, exact to 64 bits, and download whole", async (page) => {
  await run(page, `${COUNTING} SELECT 9007199254740992 + i AS id FROM n LIMIT 250`);
  await shows(page, "9007199254740993");
  await page.getByRole("button", { name: "Next" }).click();
  await shows(page, "Rows 101 to 200 of 250");
  assert.deepEqual((await download(page, "text=Download CSV")).toString().split("\r\n").slice(-3), [
    "9007199254741241",
    "9007199254741242",
    "",
  ]);
});

inConsole("writing is refused, and cancelling loses nothing", async (page) => {
  await run(page, "DELETE FROM StringIds");
  await shows(page, "The console only reads");
  await run(page, `${COUNTING} SELECT count(*) FROM n`);
  await page.click("#sql-cancel");
  await run(page, "SELECT 6 * 7 * 1001");
  await shows(page, "42042");
  assert.equal((await report(page)).metrics.gpus.length, 4);
  await tab(page, "Timeline");
  await page.waitForSelector("#timeline[data-view]");
});

inConsole("a query outlasts a visit to Plan, and a PyTorch trace has no console", async (page) => {
  await run(page, "SELECT 6 * 7 * 1001");
  await shows(page, "42042");
  for (const name of ["Plan", "Analyze"]) await job(page, page.getByRole("button", { name, exact: true }).click());
  await shows(page, "42042");
  await open(page, write("trace.json", torchTrace()));
  await tab(page, "Capture");
  await shows(page, "SQL needs an Nsight Systems export");
});

inBrowser("an error goes with its file", REAL, async (page) => {
  await open(page, [nsight("alcf_allgather_rank0"), nsight("alcf_allgather_rank4.json")]);
  await tab(page, "SQL");
  await run(page, "SELECT oops");
  await page.getByRole("alert").waitFor();
  await page.getByRole("button", { name: "alcf_allgather_rank4.json.sqlite" }).click();
  await page.getByRole("alert").waitFor({ state: "detached" });
});
