// Pages work without the worker, which a private window or an untrusted certificate rules out.
navigator.serviceWorker?.register("/service-worker.js").catch(console.warn);
