// What the browser tests and the benchmark share.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";

import { chromium } from "playwright-core";

export const SHARED = path.resolve("../shared");
export const TP4 = path.join(SHARED, "traces/torch/sglang_qwen3_30b_tp4_gb300");

/** @typedef {import("playwright-core").Page} Page */

/**
 * A folder's entries in order, or a file by itself.
 * @param {string} location
 * @returns {string[]}
 */
export function entries(location) {
  if (!fs.statSync(location).isDirectory()) return [location];
  return fs
    .readdirSync(location)
    .sort()
    .map((name) => path.join(location, name));
}

/**
 * Runs one of the tools beside the real traces, and gives what it prints.
 * @param {string} name
 * @param {string[]} args
 * @returns {string}
 */
export function tool(name, ...args) {
  return execFileSync("python3", [path.join(SHARED, "tools", name), ...args], { encoding: "utf8" });
}

/** @returns {Promise<import("playwright-core").Browser>} */
export function launch() {
  const executablePath =
    process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath, args: ["--disable-background-networking", "--disable-component-update"] });
}

/**
 * Waits until no job is running, and gives the page's state.
 * @param {Page} page
 * @returns {Promise<string | null>}
 */
export async function settled(page, timeout = 120_000) {
  await page.waitForSelector("body:not([data-state=working])", { state: "attached", timeout });
  return page.getAttribute("body", "data-state");
}

/**
 * The tab of each topic that is not a tab itself.
 * @type {Record<string, string>}
 */
const TAB_OF_TOPIC = {
  "NVTX ranges": "Steps",
  Layers: "Kernels",
  Roofline: "Kernels",
  Operators: "Kernels",
  Counters: "Kernels",
  Triage: "Kernels",
  "Host code": "Idle time",
  Barriers: "Idle time",
  Launches: "Idle time",
  Options: "Capture",
  SQL: "Capture",
};

/**
 * Goes to a tab, or to a topic inside one.
 * @param {Page} page
 * @param {string} name
 */
export async function tab(page, name) {
  // A tab's name goes on with the hint under its title.
  await page.getByRole("tab", { name: new RegExp(`^${TAB_OF_TOPIC[name] ?? name}( |$)`) }).click();
  if (name in TAB_OF_TOPIC) await page.locator(".topics").getByRole("button", { name, exact: true }).click();
}

/**
 * Clicks, and gives the file that is downloaded.
 * @param {Page} page
 * @param {string} selector
 * @returns {Promise<Buffer>}
 */
export async function download(page, selector) {
  const [file] = await Promise.all([page.waitForEvent("download", { timeout: 120_000 }), page.click(selector)]);
  return fs.readFileSync(await file.path());
}
