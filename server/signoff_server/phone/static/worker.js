// Shows alerts, and opens the page that one points to. It caches nothing, so it cannot show an old figure.

const NO_CONNECTION = `<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1"><meta name="color-scheme" content="light dark">
<meta http-equiv="refresh" content="3"><title>Signoff</title>
<body style="font: 17px/1.4 system-ui; margin: 30vh 24px; text-align: center">
<h1>No connection</h1><p>Signoff does not answer. Check your signal and your VPN. This page keeps trying.</p>`;

self.addEventListener("install", () => self.skipWaiting());
self.addEventListener("activate", (event) => event.waitUntil(self.clients.claim()));

self.addEventListener("fetch", (event) => {
  if (event.request.mode !== "navigate") return;
  const noConnection = () => new Response(NO_CONNECTION, { status: 503, headers: { "Content-Type": "text/html" } });
  // With the server down, a proxy answers in its place.
  event.respondWith(fetch(event.request).then((reply) => (reply.status > 500 ? noConnection() : reply), noConnection));
});

self.addEventListener("push", (event) => {
  let alert = {};
  try {
    alert = event.data.json() ?? {};
  } catch {
    // Safari withdraws the permission unless every push is shown.
  }
  const options = { body: alert.body ?? "", icon: "/static/icon-192.png", data: { url: ownAddress(alert.url) } };
  if (alert.tag) Object.assign(options, { tag: alert.tag, renotify: true });
  event.waitUntil(self.registration.showNotification(alert.title || "Signoff", options));
});

self.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(show(event.notification.data.url));
});

function ownAddress(url) {
  const home = `${self.location.origin}/`;
  const address = url?.startsWith?.("/") ? self.location.origin + url : url;
  return address?.startsWith?.(home) ? address : home;
}

async function show(url) {
  const [page] = await self.clients.matchAll({ type: "window" });
  if (!page) return self.clients.openWindow(url);
  page.postMessage({ url });
  return page.focus();
}
