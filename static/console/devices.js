// Turning notifications on, and copying a pairing link.
const [on, off, trouble, link, copy] = ["subscribe", "unsubscribe", "trouble", "link", "copy"].map(
  (id) => document.getElementById(id),
);

function say(text) {
  trouble.textContent = text;
  trouble.hidden = false;
}

function explain(error) {
  if (Notification.permission === "denied") {
    say("Notifications are blocked for Rensei. Allow them in this device's settings.");
  } else {
    say(`The browser could not subscribe (${error.message}). Try again.`);
  }
}

async function subscribe(pushManager) {
  const options = { userVisibleOnly: true, applicationServerKey: on.dataset.pushKey };
  const subscription = await pushManager.subscribe(options).catch(async (error) => {
    if (error.name !== "InvalidStateError") throw error;
    // Another installation once had this address, and the browser is still bound to its key.
    await (await pushManager.getSubscription())?.unsubscribe();
    return pushManager.subscribe(options);
  });
  const { endpoint, keys } = subscription.toJSON();
  for (const [name, value] of Object.entries({ endpoint, ...keys })) on[name].value = value;
  on.submit();
}

async function offerNotifications() {
  if (!isSecureContext) return say("Notifications need an https address.");
  if (!("PushManager" in window && navigator.serviceWorker)) {
    return say("This browser cannot notify you. On an iPhone or an iPad, follow the steps below.");
  }
  // Safari asks for permission only straight from a tap, so all waiting is done before it.
  const { pushManager } = await navigator.serviceWorker.ready;
  on.addEventListener("submit", (event) => {
    event.preventDefault();
    subscribe(pushManager).catch(explain);
  });
  if (off && (await pushManager.getSubscription())) return;
  off?.remove();
  on.hidden = false;
}

copy?.addEventListener("click", async () => {
  link.select();
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(link.value);
  copy.textContent = "Copied";
});

offerNotifications();
