// Times Plan's searches, from an edit in the form to the frame after the results are drawn.
import { launch, settled } from "../browser.mjs";

const SEARCHES = [
  ["Qwen3 32B on 32 GPUs, all modes", "view=size&gpus=32"],
  ["DeepSeek V3 on 64 GPUs, all modes", "view=size&gpus=64&model=deepseek-v3"],
  ["Qwen3 32B on 32 GPUs of every kind", "view=choose&gpus=32"],
];

/**
 * Runs inside the page. Each edit is another input length, so nothing of one search serves the next.
 * @returns {Promise<number[]>} milliseconds, sorted
 */
async function edits() {
  const field = /** @type {HTMLInputElement} */ (document.getElementById("field-input"));
  const times = [];
  for (let length = 4001; length <= 4011; length++) {
    const answered = new Promise((done) => new MutationObserver(() => document.body.dataset.state === "ready" && done(0)).observe(document.body, { attributeFilter: ["data-state"] }));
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
  const [browser, lines] = [await launch(), ["| Search | Median of 11 | Slowest |", "| --- | --: | --: |"]];
  for (const [name, fields] of SEARCHES) {
    const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
    await page.goto(`${home}/#plan=1&${fields}`);
    await settled(page);
    const times = await page.evaluate(edits);
    lines.push(`| ${name} | ${Math.round(times[5])} ms | ${Math.round(times[10])} ms |`);
    await page.close();
  }
  await browser.close();
  return lines.join("\n");
}
