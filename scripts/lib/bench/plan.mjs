// Times Plan's searches, from an edit in the form to the frame after the results are drawn.
import { launch, settled } from "../browser.mjs";

const EDITS = 11;
const TRAFFIC = "model=qwen3-235b-a22b&weights=fp8&rate=20&input=3000&input_min=500&input_max=16000&output=400&tpot=50";
const SEARCHES = [
  { name: "Qwen3 32B on 32 GPUs, all modes", fields: "view=size&gpus=32" },
  { name: "DeepSeek V3 on 64 GPUs, all modes", fields: "view=size&gpus=64&model=deepseek-v3" },
  { name: "Qwen3 32B on 32 GPUs of every kind", fields: "view=choose&gpus=32" },
  { name: "Qwen3 235B at 20 requests/s, simulated, all modes", fields: `view=size&${TRAFFIC}` },
  { name: "Qwen3 235B at 20 requests/s, simulated, on GPUs of every kind", fields: `view=choose&${TRAFFIC}` },
];

/**
 * Runs inside the page. Each edit is another input length, so nothing of one search serves the next.
 * @param {number} count
 * @returns {Promise<number[]>} milliseconds, sorted
 */
async function timeEdits(count) {
  const field = /** @type {HTMLInputElement} */ (document.getElementById("field-input"));
  const times = [];
  const typed = Number(field.value);
  for (let length = typed + 1; length <= typed + count; length++) {
    const answered = new Promise((done) => {
      const observer = new MutationObserver(() => {
        if (document.body.dataset.state === "ready") done(undefined);
      });
      observer.observe(document.body, { attributeFilter: ["data-state"] });
    });
    const started = performance.now();
    field.value = String(length);
    field.dispatchEvent(new Event("input", { bubbles: true }));
    await answered;
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    times.push(performance.now() - started);
  }
  return times.sort((a, b) => a - b);
}

/**
 * @param {string} home
 * @returns {Promise<string>} a Markdown table
 */
export async function planSearches(home) {
  const browser = await launch();
  const lines = [`| Search | Median of ${EDITS} | Slowest |`, "| --- | --: | --: |"];
  for (const { name, fields } of SEARCHES) {
    const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
    await page.goto(`${home}/#plan=1&${fields}`);
    await settled(page);
    const times = await page.evaluate(timeEdits, EDITS);
    const median = times[Math.floor(EDITS / 2)];
    lines.push(`| ${name} | ${Math.round(median)} ms | ${Math.round(Math.max(...times))} ms |`);
    await page.close();
  }
  await browser.close();
  return lines.join("\n");
}
