// A static file server on this machine only, with no special headers.
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import path from "node:path";

/** @type {Record<string, string>} */
const TYPES = { ".html": "text/html; charset=utf-8", ".js": "text/javascript" };

/**
 * @param {http.RequestListener} answer
 * @param {number} port 0 takes a free one
 * @returns {Promise<{ origin: string, close: () => void }>}
 */
export async function listen(answer, port = 0) {
  const server = http.createServer(answer);
  await once(server.listen(port, "127.0.0.1"), "listening");
  const address = /** @type {import("node:net").AddressInfo} */ (server.address());
  return { origin: `http://127.0.0.1:${address.port}`, close: () => server.close().closeAllConnections() };
}

/**
 * Answers with the files of a flat folder.
 * @param {string} folder
 * @param {string} prefix the URL path that it stands at
 * @returns {http.RequestListener}
 */
export function files(folder, prefix = "/") {
  return (request, response) => {
    const [pathname] = (request.url ?? "").split("?");
    const name = pathname.slice(prefix.length) || "index.html";
    const entries = fs.readdirSync(folder, { withFileTypes: true });
    if (!pathname.startsWith(prefix) || !entries.some((entry) => entry.isFile() && entry.name === name)) {
      response.writeHead(404).end();
      return;
    }
    response.writeHead(200, { "content-type": TYPES[path.extname(name)] ?? "application/octet-stream" });
    response.end(fs.readFileSync(path.join(folder, name)));
  };
}
