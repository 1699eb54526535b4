// This browser's Web Push subscription.

import { tell } from "./notices.js";
import { get, post, toBytes, toText } from "./server.js";

const registered = navigator.serviceWorker?.register("/worker.js").catch(() => null);
const pushManager = async () => (await registered) && (await navigator.serviceWorker.ready).pushManager;

export async function subscribe() {
  if (!("PushManager" in window)) {
    return tell("This browser takes no alerts. On an iPhone, tap Share, then Add to Home Screen, and open it there.", "warn");
  }
  // First, since a browser asks only during the tap.
  if ((await Notification.requestPermission()) !== "granted") {
    return tell("Notifications are blocked for this page. Allow them in the phone's settings.", "warn");
  }
  await renew(await pushManager());
  tell("Alerts are on.");
}

export async function unsubscribe() {
  await post("/push/off");
  await (await (await pushManager())?.getSubscription())?.unsubscribe();
}

/** A browser may replace its subscription, and the server its key, without telling the other. */
export async function keepSubscription() {
  const manager = await pushManager();
  if (await manager?.getSubscription()) await renew(manager);
}

async function renew(manager) {
  const { key } = await get("/push");
  const old = await manager.getSubscription();
  if (old && toText(old.options.applicationServerKey) !== key) await old.unsubscribe();
  const subscription = await manager.subscribe({ userVisibleOnly: true, applicationServerKey: toBytes(key) });
  const { endpoint, keys } = subscription.toJSON();
  await post("/push", { endpoint, p256dh: keys.p256dh, auth: keys.auth });
}
