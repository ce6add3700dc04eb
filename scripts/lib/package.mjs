// Trunk's last step: folds its output into one document, once for hosting and once for opening from disk.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import fs from "node:fs";
import path from "node:path";

const folder = process.env.TRUNK_STAGING_DIR ?? "";

/**
 * @param {string} name
 * @returns {Buffer}
 */
function take(name) {
  const bytes = fs.readFileSync(path.join(folder, name));
  fs.rmSync(path.join(folder, name));
  return bytes;
}

const template = take("index.html").toString();
const glue = take("app.js");
// Browsers can unpack only gzip, which leaves WebAssembly nearly a third larger than Zstandard does.
const unpacker = `/* fzstd\n${fs.readFileSync("node_modules/fzstd/LICENSE")}*/\n${fs.readFileSync("node_modules/fzstd/umd/index.js")}`;
// A browser hashes the script after it has normalised line ends.
const script = `${unpacker};\n${glue}\n{\n${fs.readFileSync("web/boot.js")}}`.replaceAll("\r\n", "\n");
if (/<\/script|<!--/i.test(script)) throw new Error("The page's script holds text that would end its element.");
const level = process.env.TRUNK_PROFILE === "release" ? "-19" : "-3";
const parts = Object.entries({ code: take("app_bg.wasm"), glue }).map(([name, bytes]) => {
  const packed = execFileSync("zstd", [level, "--stdout"], { input: bytes, maxBuffer: Infinity }).toString("base64");
  return `<script type="text/plain" data-part="${name}">${packed}</script>`;
});

/**
 * @param {boolean} isHosted
 * @returns {string}
 */
function page(isHosted) {
  const policy = [
    "default-src 'none'",
    `script-src 'sha256-${createHash("sha256").update(script).digest("base64")}' 'wasm-unsafe-eval'`,
    // 'self' is for the service worker. web/boot.js withdraws it.
    `worker-src blob:${isHosted ? " 'self'" : ""}`,
    "style-src 'unsafe-inline'",
    "img-src data:",
    "form-action 'none'",
    "base-uri 'none'",
  ];
  const hostedMark = isHosted ? " data-hosted" : "";
  /** @type {Record<string, string>} */
  const slots = {
    policy: `<meta http-equiv="Content-Security-Policy" content="${policy.join("; ")}"${hostedMark} />`,
    script: `<script>${script}</script>`,
    parts: parts.join("\n"),
  };
  return template.replace(/<!-- (policy|script|parts) -->/g, (_, slot) => slots[slot]);
}

fs.writeFileSync(path.join(folder, "index.html"), page(true));
fs.writeFileSync(path.join(folder, "stallscope.html"), page(false));
