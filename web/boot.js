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
const PIECE_LETTERS = 1 << 17;

/** Lets the page breathe. A timer would be slowed down in a tab that is not in front. */
function pause() {
  const { port1, port2 } = new MessageChannel();
  port2.postMessage(null);
  return new Promise((done) => (port1.onmessage = done));
}

/**
 * A part that scripts/lib/package.mjs put into the document, packed with Zstandard and in base 64.
 * @param {string} name
 * @returns {Promise<ArrayBuffer>}
 */
async function unpack(name) {
  const element = document.querySelector(`[data-part="${name}"]`);
  const text = element?.textContent ?? "";
  /** @type {BlobPart[]} */
  const pieces = [];
  const unpacker = new fzstd.Decompress((piece) => pieces.push(piece.slice()));
  element?.remove();
  for (let start = 0; start < text.length; start += PIECE_LETTERS) {
    const piece = atob(text.slice(start, start + PIECE_LETTERS));
    const bytes = new Uint8Array(piece.length);
    for (let index = 0; index < piece.length; index++) bytes[index] = piece.charCodeAt(index);
    unpacker.push(bytes, start + PIECE_LETTERS >= text.length);
    await pause();
  }
  return new Blob(pieces).arrayBuffer();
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

/**
 * A dropped file or folder. Reading it gives the file's content, or the folder's visible items.
 * @typedef {{ path: string, read: () => Promise<Blob | DroppedItem[]> }} DroppedItem
 */

/** @param {{ name: string }} child */
const isVisible = (child) => !child.name.startsWith(".");

/**
 * @param {FileSystemEntry} entry
 * @returns {DroppedItem}
 */
function itemOfEntry(entry) {
  const read = async () => {
    if (entry.isFile) return new Promise((done, fail) => /** @type {FileSystemFileEntry} */ (entry).file(done, fail));
    const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
    const children = [];
    // Each call gives the next batch, and an empty one ends the list.
    for (;;) {
      const batch = await new Promise((done, fail) => reader.readEntries(done, fail));
      if (batch.length === 0) return children.filter(isVisible).map(itemOfEntry);
      children.push(...batch);
    }
  };
  return { path: entry.fullPath, read };
}

/**
 * @param {any} handle a FileSystemHandle, whose methods are not all in the type checker's library
 * @param {string} folder
 * @returns {DroppedItem}
 */
function itemOfHandle(handle, folder) {
  const path = `${folder}/${handle.name}`;
  const read = async () => {
    if (handle.kind === "file") return handle.getFile();
    const children = [];
    for await (const child of handle.values()) if (isVisible(child)) children.push(itemOfHandle(child, path));
    return children;
  };
  return { path, read };
}

/**
 * The items of a drop, if a folder is among them. They are gone once the drop's handler returns.
 * @param {DataTransfer} data
 * @returns {Promise<DroppedItem[]> | undefined}
 */
function itemsWithFolder(data) {
  const items = [...data.items].filter((item) => item.kind === "file");
  const entries = items.flatMap((item) => item.webkitGetAsEntry() ?? []);
  if (!entries.some((entry) => entry.isDirectory)) return undefined;
  // On a page that was opened from disk, Chromium reads no entries, but it does read handles.
  if (location.protocol === "file:" && "getAsFileSystemHandle" in DataTransferItem.prototype) {
    const handles = items.map((/** @type {any} */ item) => item.getAsFileSystemHandle());
    return Promise.all(handles).then((all) => all.map((handle) => itemOfHandle(handle, "")));
  }
  return Promise.resolve(entries.map(itemOfEntry));
}

/** A picture has so many pixels for each unit of its drawing, which keeps its text sharp. */
const PICTURE_SCALE = 2;

/**
 * @param {string} svg
 * @returns {Promise<Blob | null>}
 */
async function svgToPng(svg) {
  const image = Object.assign(new Image(), { src: `data:image/svg+xml,${encodeURIComponent(svg)}` });
  await image.decode();
  const size = { width: PICTURE_SCALE * image.width, height: PICTURE_SCALE * image.height };
  const canvas = Object.assign(document.createElement("canvas"), size);
  canvas.getContext("2d")?.drawImage(image, 0, 0, size.width, size.height);
  return new Promise((done) => canvas.toBlob(done));
}

/**
 * Makes the function that starts a worker. Workers start readers of their own, so this is sent to them as text, and
 * uses nothing around it.
 * @param {{ code: WebAssembly.Module, script: Blob }} program
 * @returns {() => Worker}
 */
function workerStarter(program) {
  // Only a classic worker from a blob both inherits the policy and starts from file://.
  const url = URL.createObjectURL(program.script);
  return () => {
    const worker = new Worker(url);
    worker.postMessage(program);
    return worker;
  };
}

async function start() {
  const [code, glue] = await Promise.all([unpack("code").then((bytes) => WebAssembly.compile(bytes)), unpack("glue")]);
  const launch = `;onmessage = ({ data }) => {
    self.stallscope = { startWorker: (${workerStarter})(data), pause: ${pause} };
    wasm_bindgen.initSync({ module: data.code });
  };`;
  const startWorker = workerStarter({ code, script: new Blob([glue, launch], { type: "text/javascript" }) });
  Object.assign(window, { stallscope: { startWorker, showFailure, pause, itemsWithFolder, svgToPng } });
  await wasm_bindgen({ module_or_path: code });
}

document.documentElement.dataset.theme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
addEventListener("DOMContentLoaded", () =>
  Promise.all([start(), keepForOffline()]).catch((error) => showFailure(String(error))),
);
