// {% load static %}It keeps the offline page and what that needs, and never a page of anyone's.
const CACHE = "offline";
const PAGE = "{% url 'offline' %}";
const PARTS = ["tokens.css", "shell.css", "parts.css", "icon.svg"].map(
  (name) => `{% get_static_prefix %}console/${name}?offline`,
);

self.addEventListener("install", (event) => {
  self.skipWaiting();
  event.waitUntil(caches.open(CACHE).then((cache) => cache.addAll([PAGE, ...PARTS])));
});

self.addEventListener("activate", (event) => event.waitUntil(clients.claim()));

self.addEventListener("fetch", (event) => {
  const { request } = event;
  if (request.method !== "GET") return;
  if (request.mode === "navigate") {
    event.respondWith(fetch(request).catch(() => caches.match(PAGE, { ignoreVary: true })));
  } else if (PARTS.some((part) => request.url === location.origin + part)) {
    event.respondWith(caches.match(request.url).then((kept) => kept ?? fetch(request)));
  }
});

self.addEventListener("push", (event) => {
  const { title, body, path } = event.data.json();
  const icon = "{% static 'console/icon-192.png' %}";
  // A later notification with the same path takes this one's place.
  const options = { body, icon, tag: path, renotify: true, data: path };
  event.waitUntil(self.registration.showNotification(title, options));
});

// A window at another page is left alone: someone may be typing in it.
async function show(path) {
  const windows = await clients.matchAll({ type: "window" });
  const there = windows.find(({ url }) => new URL(url).pathname === path);
  await (there ? there.focus() : clients.openWindow(path));
}

self.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(show(event.notification.data));
});
