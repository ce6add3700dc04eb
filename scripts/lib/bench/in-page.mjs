// Measurements that run inside the page. Each function is sent there as text, so it uses nothing around it.

/**
 * Reads the files of an input in a worker, and does nothing with them.
 * @param {HTMLInputElement} input
 * @returns {Promise<number>} seconds
 */
export function bareRead(input) {
  const code = `onmessage = async ({ data }) => {
    for (const file of data) for (const reader = file.stream().getReader(); !(await reader.read()).done; );
    postMessage(0);
  }`;
  const worker = new Worker(URL.createObjectURL(new Blob([code])));
  const started = performance.now();
  worker.postMessage([...(input.files ?? [])]);
  return new Promise((done) => (worker.onmessage = () => done((performance.now() - started) / 1000)));
}

/** From now on, notes the time from a pick to the findings, the page's longest task, and the bar's longest halt. */
export function watch() {
  const seen = { seconds: 0, blockedMs: 0, haltedSeconds: 0 };
  let started = 0;
  let lastMoved = 0;
  let lastPosition = 0;
  const taskObserver = new PerformanceObserver((tasks) => {
    for (const task of tasks.getEntries()) seen.blockedMs = Math.max(seen.blockedMs, task.duration);
  });
  taskObserver.observe({ type: "longtask" });
  const startClock = () => {
    started = performance.now();
    lastMoved = started;
  };
  addEventListener("change", startClock, { capture: true });
  const observer = new MutationObserver(() => {
    const now = performance.now();
    const position = document.querySelector("progress")?.value ?? 1;
    if (position !== lastPosition) {
      seen.haltedSeconds = Math.max(seen.haltedSeconds, (now - lastMoved) / 1000);
      lastMoved = now;
      lastPosition = position;
    }
    if (document.getElementById("summary") === null) return;
    seen.seconds = (now - started) / 1000;
    observer.disconnect();
  });
  observer.observe(document.body, { subtree: true, childList: true, attributes: true });
  return seen;
}

/**
 * Zooms in from the whole trace to single kernels and out again, and pans at each level.
 * @returns {Promise<number>} the 95th percentile, in milliseconds from the key to the frame after the drawing
 */
export async function redraws() {
  const canvas = /** @type {Element} */ (document.getElementById("timeline"));
  const times = [];
  for (const key of "WWW" + "WAD".repeat(30) + "ADS".repeat(30)) {
    const drawn = new Promise((done) => new MutationObserver(done).observe(canvas, { attributeFilter: ["data-view"] }));
    const started = performance.now();
    document.body.dispatchEvent(new KeyboardEvent("keydown", { code: `Key${key}`, bubbles: true }));
    await drawn;
    await new Promise(requestAnimationFrame);
    times.push(performance.now() - started);
  }
  return times.sort((a, b) => a - b)[Math.floor(0.95 * times.length)];
}
