import assert from "node:assert/strict";
import path from "node:path";

import {
  HOME,
  REAL,
  SHARED,
  TP4,
  download,
  entries,
  inBrowser,
  job,
  open,
  settled,
  shows,
  tab,
  write,
} from "./harness.mjs";

const planning = (name) => path.join(SHARED, "planning", name);
const button = (page, name) => page.getByRole("button", { name, exact: true });
const card = (page, title) =>
  page.locator("section.card", { has: page.getByRole("heading", { name: title, exact: true }) });
const answer = (page) => page.innerText("#answer");
const type = (page, key, value) => job(page, page.fill(`[id="field-${key}"]`, value));
const drop = (page, files, state) => job(page, page.setInputFiles("#plan-open", files), state);
const stored = (page) => page.evaluate(() => location.hash + JSON.stringify({ ...localStorage, ...sessionStorage }));

/** Loads the page anew from a link. */
async function plan(page, fields = "") {
  await page.goto("about:blank");
  await job(page, page.goto(`${HOME}#plan=1&${fields}`));
}

async function exported(page, kind) {
  await page.click("#menu-Share > button");
  return (await download(page, `#menu-Share button:text-is("${kind}")`)).toString();
}

const tables = async (page) => JSON.parse(await exported(page, "JSON")).tables;

inBrowser("Plan answers as the user types, reports a bad value at its field, and lives in the URL", async (page) => {
  await job(page, button(page, "Plan").click());
  assert.match(await answer(page), /For Qwen3 32B, the .+ gives the most tokens per dollar/);
  assert.match(await page.innerText("#basis"), /calibrated|extrapolated|specs only/);
  await job(page, tab(page, "Size a deployment"));
  await page.fill("#field-gpus", "");
  await job(page, page.locator("#field-gpus").pressSequentially("16"));
  const sized = await answer(page);
  assert.match(sized, /^1\d × H200 SXM serve Qwen3 32B/);
  await type(page, "input", "lots");
  assert.match(await page.innerText("#problem-input"), /Enter a whole number .+ not lots/);
  assert.equal(await page.getAttribute("#field-input", "aria-invalid"), "true");
  await type(page, "input", "4000");
  assert.equal(await stored(page), "#plan=1&gpus=16&view=size{}");
  await job(page, page.reload());
  assert.equal(await answer(page), sized);
  await job(page, button(page, "Analyze").click(), "empty");
  assert.equal(await stored(page), "#plan=1&gpus=16&view=size{}");
});

inBrowser("GPUs are ranked four ways, with editable prices and a custom device", async (page) => {
  await plan(page, "model=llama-3.1-70b");
  for (const title of ["Pareto set", "Best of each vendor", "Dominated", "Not compared"])
    await card(page, title).waitFor();
  assert.match(await card(page, "Rejected").innerText(), /L4\s+(At best|Each GPU is)/);
  const wordsOfRanking = {
    "Tokens per second": /most tokens per second/,
    "Tokens per watt": /per watt/,
    "Cost per million": /lowest cost/,
  };
  for (const [rank, words] of Object.entries(wordsOfRanking)) {
    await job(page, button(page, rank).first().click());
    assert.match(await answer(page), words);
  }
  await page.getByText("GPUs to compare, and prices").click();
  await shows(page, "$1.99 on 2026-06-17");
  await type(page, "price.mi300x", "0.05");
  assert.match(await answer(page), /the MI300X gives/);
  await job(page, page.getByLabel("Compare the MI300X").uncheck());
  assert.doesNotMatch(await answer(page), /MI300X/);
  await page.getByText("GPU to size, or a custom one").click();
  await job(page, page.selectOption("#field-device", "custom"));
  await type(page, "custom_name", "<b>Mine</b>");
  await type(page, "price.custom", "0.01");
  assert.match(await answer(page), /the <b>Mine<\/b> gives/);
  assert.equal(await page.innerText("#basis"), "specs only");
});

inBrowser("when nothing fits, a hint can be applied, and lists sweep", async (page) => {
  await plan(page, "model=deepseek-v3&gpus=1");
  assert.match(await answer(page), /No GPU runs DeepSeek V3/);
  await job(page, button(page, "Apply").first().click());
  assert.match(await answer(page), /gives the most/);
  await type(page, "input", "1000, 2000");
  await job(page, card(page, "Workloads").locator("tbody tr").nth(1).click());
  assert.match(await card(page, "Workloads").locator("tr.picked").innerText(), /^2000/);
});

inBrowser("picking a row or a point gives its command and its YAML", async (page) => {
  await plan(page, "view=size&gpus=32&engine=sglang");
  await job(page, card(page, "Best of each mode").locator("tr", { hasText: "Aggregated" }).first().click());
  assert.match(await page.innerText("#plan .command"), /sglang serve --model-path Qwen\/Qwen3-32B/);
  await job(page, button(page, "Dollars").click());
  assert.match(await card(page, "Deployments").innerText(), /Cost per 1,000 requests/);

  await button(page, "Decode").click();
  const chart = card(page, "Decode: throughput against latency");
  assert.equal(await chart.locator(".ring").count(), 3);
  assert.equal(await chart.locator(".limit").innerText(), "TPOT 40.0 ms");
  const box = await chart.locator(".sensor").boundingBox();
  const overall = await chart.locator(".ring").nth(1).getAttribute("d");
  // A path's coordinates run from 0 to 1000.
  const [x, y] = overall.match(/[\d.]+/g).map(Number);
  await job(
    page,
    chart.locator(".sensor").click({ position: { x: (box.width * x) / 1000, y: (box.height * y) / 1000 + 1 } }),
  );
  assert.match(await card(page, "Decode replicas").locator("tr.picked").innerText(), /best, over a limit/);
  await shows(page, "This pick is outside the limits: TPOT is");
  await button(page, "DynamoGraphDeployment").click();
  assert.match(
    await page.innerText("#plan .command"),
    /kind: DynamoGraphDeployment[^]+type: prefill[^]+type: decode/,
  );
  assert.match(await card(page, "The same replicas on other GPUs").innerText(), /B200/);
});

inBrowser("an arrival rate is sized by simulation, from typed lengths or from a dropped log", async (page) => {
  await plan(page, "view=size&model=qwen3-8b");
  await type(page, "rate", "30");
  assert.equal(await page.evaluate(() => document.activeElement?.id), "field-rate");
  await type(page, "input_max", "16000");
  assert.match(await answer(page), /× H200 SXM serve Qwen3 8B at 30.0 requests\/s/);
  assert.match(await card(page, "TTFT against load").innerText(), /knee [\d.]+/);
  await button(page, "Goodput").first().click();
  await card(page, "Goodput against load").waitFor();

  const lines = Array.from({ length: 50 }, (_, index) => `${index / 5},${1000 + 20 * index},100\n`);
  await drop(page, write("requests.csv", `time,input_tokens,output_tokens\n${lines.join("")}`));
  assert.match(await answer(page), /at 5.00 requests\/s/);
  await shows(page, "repeats the log's 50 requests");
  const fields = (await page.evaluate(() => location.hash)).replace("#plan=1&", "");
  await plan(page, `rate=5&${fields.slice(0, fields.indexOf("log=") + 40)}`);
  await job(page, button(page, "Go on without it").click());
  assert.match(await answer(page), /Qwen3 32B/);
});

inBrowser("no column of Plan is clipped at 900 or at 1440 px", async (page) => {
  for (const width of [900, 1440]) {
    await page.setViewportSize({ width, height: 900 });
    for (const fields of ["", "view=size&input=1000 2000", "view=size&rate=9", "view=step", "view=accuracy"]) {
      await plan(page, fields);
      const clipped = await page.$$eval("#plan .scroll", (tables) =>
        tables
          .filter((table) => table.scrollWidth > table.clientWidth + 1)
          .map((table) => `${table.closest("section")?.querySelector("h3, h2")?.textContent}: ${table.scrollWidth}`),
      );
      assert.deepEqual(clipped, [], `${fields} at ${width} px`);
    }
  }
});

inBrowser("steps of language and video models export as Chrome traces", async (page) => {
  const slices = async () => JSON.parse(await exported(page, "Chrome trace")).traceEvents.map(({ name }) => name);
  await plan(page, "view=step&model=deepseek-v3");
  assert.match(await card(page, "Operators").innerText(), /Experts, gate and up\s+MoE\w*.*\s+(memory|compute)/);
  await button(page, "Against TP").click();
  await card(page, "Step time against tensor parallelism").waitFor();
  await job(page, button(page, "Prefill").click());
  assert.ok((await slices()).includes("Prefill attention"));
  await job(page, tab(page, "Inside a video step"));
  await shows(page, "75,600 tokens");
  await job(page, page.selectOption("#field-guidance", "parallel"));
  assert.match(await answer(page), /on 8 × H200/);
  await type(page, "cache_interval", "2");
  await shows(page, "10 of the 20 steps");
  assert.ok((await slices()).includes("Ulysses all-to-all"));
  await job(page, tab(page, "Accuracy"));
  await shows(page, "not verified by MLCommons");
});

inBrowser("a scenario is saved, exported, and opened again", async (page) => {
  await plan(page, "view=size&model=qwen3-8b");
  const headline = await answer(page);
  assert.ok((await exported(page, "Markdown")).includes(headline));
  assert.match(await exported(page, "CSV"), /^table,mode,deployment,gpus,batch,ttft_ms,tpot_ms/);
  const file = write("plan.txt", await exported(page, "JSON"));
  await page.click("#plan-save");
  await plan(page);
  await button(page, "History").click();
  await job(page, page.getByRole("button", { name: headline }).click());
  assert.equal(await answer(page), headline);
  await job(page, button(page, "Reset").click());
  assert.notEqual(await answer(page), headline);
  await drop(page, file);
  assert.equal(await answer(page), headline);
  await button(page, "History").click();
  await button(page, "Remove").click();
  assert.equal(await page.evaluate(() => localStorage.length), 0);
});

inBrowser("an unsupported config and a newer link are refused, and the page goes on", async (page) => {
  await plan(page);
  await drop(
    page,
    write("config.json", JSON.stringify({ model_type: "mamba", architectures: ["MambaForCausalLM"] })),
    "error",
  );
  assert.match(await page.getByRole("alert").innerText(), /MambaForCausalLM is not supported/);
  await page.goto(`${HOME}#plan=9`);
  await shows(page, "format version 9");
  assert.equal(await settled(page), "error");
  await job(page, button(page, "Dismiss").click());
  assert.match(await answer(page), /Qwen3 32B/);
});

inBrowser("real configs give the operators of their built-in models", REAL, async (page) => {
  const models = {
    "Qwen--Qwen3-32B": "qwen3-32b",
    "Qwen--Qwen3-VL-235B-A22B-Instruct": "qwen3-vl-235b-a22b",
    "Qwen--Qwen3.5-397B-A17B": "qwen3.5-397b-a17b",
    "deepseek-ai--DeepSeek-V3.2": "deepseek-v3.2",
    "meta-llama--Llama-4-Scout-17B-16E-Instruct": "llama-4-scout",
    "mistralai--Mixtral-8x7B-v0.1": "mixtral-8x7b",
    "moonshotai--Kimi-K2.5": "kimi-k2.5",
    "openai--gpt-oss-120b": "gpt-oss-120b",
  };
  await plan(page, "view=step&vendors=");
  for (const [name, id] of Object.entries(models)) {
    await job(page, page.selectOption("#field-model", id));
    const builtIn = (await tables(page)).operators;
    await drop(page, planning(`models/llm/${name}.json`));
    assert.equal(await page.inputValue("#field-model"), "config");
    assert.deepEqual((await tables(page)).operators, builtIn, name);
  }
  for (const file of entries(planning("models/llm"))) await drop(page, file);
  await drop(
    page,
    ["transformer", "transformer_2"].map((network) => planning(`models/dit/Wan2.2-T2V-A14B/${network}/config.json`)),
  );
  assert.match(await answer(page), /Your video model denoises/);
  assert.equal(await page.inputValue("#field-video_networks"), "2");
});

inBrowser("Dynamo's profiles join the table as measured, from NumPy and from JSON alike", REAL, async (page) => {
  const folder = (name) => planning(`dynamo/H200_TP1P_TP1D/${name}`);
  const measured = async (files) => {
    await plan(page, "model=llama-3.1-8b&weights=fp8&input=4168");
    await drop(page, files);
    assert.equal(await page.innerText("#basis"), "measured");
    const all = await tables(page);
    const isMeasured = ({ basis }) => basis === "measured";
    return { prefill: all.prefill_replicas.filter(isMeasured), decode: all.decode_replicas.filter(isMeasured) };
  };
  const fromNumpy = await measured(
    ["prefill", "decode"].map((phase) => folder(`selected_${phase}_interpolation/raw_data.npz`)),
  );
  assert.deepEqual(
    fromNumpy.prefill.map((row) => [row.gpus, row.ttft_ms.toFixed(2)]),
    [[1, "87.34"]],
  );
  assert.deepEqual(
    await measured(["prefill", "decode"].map((phase) => folder(`${phase}_raw_data.converted.json`))),
    fromNumpy,
  );
  assert.equal((await measured([planning("dynamo/webui_sample_SYNTHETIC.json")])).decode.length, 6);
});

inBrowser("a trace goes into the open plan, and its figures reach the URL only when saved", REAL, async (page) => {
  await plan(page, "price.gb300=1.25");
  const earlier = await answer(page);
  await job(page, button(page, "Analyze").click(), "empty");
  await open(page, entries(TP4));
  await tab(page, "Roofline");
  await page.setInputFiles("#floor-open", planning("models/llm/Qwen--Qwen3-30B-A3B.json"));
  await shows(page, "Scaled to the");
  assert.match(await answer(page), /^4 × GB300/);
  assert.equal(await page.inputValue('[id="field-price.gb300"]'), "1.25");
  assert.equal(await stored(page), "{}");
  await job(page, button(page, "Back to the earlier plan").click());
  assert.equal(await answer(page), earlier);

  await job(page, button(page, "Analyze").click());
  await job(page, button(page, "Plan from this trace").click());
  await page.click("#plan-save");
  await page.waitForURL(/decode_scale/);
  assert.match(await page.evaluate(() => localStorage.getItem("stallscope.plans")), /decode_scale/);
});
