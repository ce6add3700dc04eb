// Keeps a copy of the page for when the network is off. The page is one file, so old and new never mix.
// No policy binds a service worker, so this one takes no messages and touches nothing but that file.
"use strict";

const worker = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));
const HOME = worker.registration.scope;
const CACHE = `stallscope ${HOME}`;

/** @param {Response} response */
async function keep(response) {
  // A response that came by a redirect may not answer a navigation, but a copy of it may.
  if (response.ok) await (await caches.open(CACHE)).put(HOME, new Response(response.body, response));
}

/**
 * @param {FetchEvent} event
 * @returns {Promise<Response>}
 */
async function newest(event) {
  const response = await fetch(event.request).catch(() => Response.error());
  if (response.type === "error" || response.status >= 500)
    return (await caches.match(HOME, { cacheName: CACHE })) ?? response;
  event.waitUntil(keep(response.clone()));
  return response;
}

worker.addEventListener("install", (event) =>
  event.waitUntil(
    fetch(HOME)
      .then(keep)
      .then(() => worker.skipWaiting()),
  ),
);
worker.addEventListener("fetch", (event) => {
  const { origin, pathname } = new URL(event.request.url);
  const isPage = [HOME, `${HOME}index.html`].includes(origin + pathname);
  if (isPage && event.request.mode === "navigate") event.respondWith(newest(event));
});
