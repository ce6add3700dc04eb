// Starts the page. Its WebAssembly and its worker are inside the document, so it never has to fetch anything.
"use strict";

/** @param {string} cause */
function showFailure(cause) {
  if (document.getElementById("failure")) return;
  const notice = Object.assign(document.createElement("p"), { id: "failure", className: "alert", role: "alert" });
  notice.textContent = `Stallscope has stopped: ${cause}. Reload the page. Your files are unchanged.`;
  document.getElementById("loading")?.remove();
  document.body.append(notice);
  document.body.dataset.state = "error";
}

/** So many letters of base 64 are decoded between two pauses. It must be a multiple of four. */
const PIECE_LETTERS = 1 << 19;

/** Lets the page breathe. A timer would be slowed down in a tab that is not in front. */
function pause() {
  const { port1, port2 } = new MessageChannel();
  port2.postMessage(null);
  return new Promise((done) => (port1.onmessage = done));
}

/**
 * A part that scripts/lib/package.mjs put into the document, gzipped and in base 64.
 * @param {string} name
 * @returns {Promise<ArrayBuffer>}
 */
async function unpack(name) {
  const element = document.querySelector(`[data-part="${name}"]`);
  const text = element?.textContent ?? "";
  const pieces = [];
  element?.remove();
  for (let start = 0; start < text.length; start += PIECE_LETTERS) {
    const piece = atob(text.slice(start, start + PIECE_LETTERS));
    const bytes = new Uint8Array(piece.length);
    for (let index = 0; index < piece.length; index++) bytes[index] = piece.charCodeAt(index);
    pieces.push(bytes);
    await pause();
  }
  return new Response(new Blob(pieces).stream().pipeThrough(new DecompressionStream("gzip"))).arrayBuffer();
}

/** A worker from a URL is not bound by the page's policy, so once ours is registered no other may start. */
async function keepForOffline() {
  if (document.querySelector("meta[data-hosted]") === null) return;
  try {
    await navigator.serviceWorker.register("sw.js");
  } catch {
    // Plain HTTP and private windows have no service workers. The page works there, but only online.
  }
  const lock = { httpEquiv: "Content-Security-Policy", content: "worker-src blob:" };
  document.head.append(Object.assign(document.createElement("meta"), lock));
}

async function start() {
  const [code, glue] = await Promise.all([unpack("code").then((bytes) => WebAssembly.compile(bytes)), unpack("glue")]);
  // Only a classic worker from a blob both inherits the policy and starts from file://.
  const launch = ";onmessage = (event) => wasm_bindgen.initSync({ module: event.data });";
  const url = URL.createObjectURL(new Blob([glue, launch], { type: "text/javascript" }));
  const startWorker = () => {
    const worker = new Worker(url);
    worker.postMessage(code);
    return worker;
  };
  Object.assign(window, { stallscope: { startWorker, showFailure, pause } });
  await wasm_bindgen({ module_or_path: code });
}

document.documentElement.dataset.theme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
addEventListener("DOMContentLoaded", () =>
  Promise.all([start(), keepForOffline()]).catch((error) => showFailure(String(error))),
);
