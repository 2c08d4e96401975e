// Carries out the buttons' actions, and sees to it that a click does what its user meant, once.

const NOTICE_MS = 5000;
// Nobody can have meant a button that has appeared, moved or changed its meaning since this long ago.
const SETTLE_MS = 500;
const SLOW_ORDER_MS = 3000;

/** @type {WeakMap<HTMLElement, {action: string, top: number, changed: number, moved: number}>} */
const buttonHistory = new WeakMap();
/** @type {Set<string>} */
const pendingTargets = new Set();
/** @type {Map<string, unknown[]>} */
const drawnLists = new Map();
/** @type {HTMLElement | null} */
let pointedButton = null;
/** @type {HTMLElement[]} */
let heldElements = [];
let noticeTimer = 0;

/**
 * While the pointer rests on a button, a list keeps the rows and the order that it had.
 * @type {<Item>(list: string, items: Item[], keyOf: (item: Item) => unknown) => Item[]}
 */
function steady(list, items, keyOf) {
  const before = /** @type {typeof items | undefined} */ (drawnLists.get(list));
  const fresh = new Map(items.map((item) => [keyOf(item), item]));
  const held = before && pointedButton?.closest(`#${list}`);
  const shown = held ? before.map((item) => fresh.get(keyOf(item)) ?? item) : items;
  drawnLists.set(list, shown);
  return shown;
}

/**
 * All that is above the button keeps its height too. With null, everything is let go.
 * @type {(button: HTMLElement | null) => void}
 */
function holdStill(button) {
  if (button === pointedButton) return;
  for (const element of heldElements) element.style.height = element.style.overflow = "";
  pointedButton = button;
  heldElements = [];
  for (let inner = button?.parentElement; inner && inner !== document.body; inner = inner.parentElement)
    for (let above = inner.previousElementSibling; above; above = above.previousElementSibling)
      if (above.getBoundingClientRect().bottom <= inner.getBoundingClientRect().top + 1)
        heldElements.push(/** @type {HTMLElement} */ (above));
  const heights = heldElements.map((element) => element.getBoundingClientRect().height);
  heldElements.forEach((element, index) => Object.assign(element.style, { height: `${heights[index]}px`, overflow: "clip" }));
}

/** @type {() => void} */
function noteButtons() {
  const now = performance.now();
  if (pointedButton && !pointedButton.offsetParent) holdStill(null);
  for (const button of findAll("[data-action]")) {
    const old = buttonHistory.get(button);
    const action = button.dataset.action ?? "";
    const top = button.offsetTop;
    buttonHistory.set(button, {
      action, top,
      changed: old?.action === action ? old.changed : now,
      moved: old && Math.abs(old.top - top) < button.offsetHeight / 2 ? old.moved : now,
    });
  }
}

/** @type {(text: string, lasting?: boolean) => void} */
function notify(text, lasting = false) {
  patch(byId("notice"), text);
  clearTimeout(noticeTimer);
  if (!lasting) noticeTimer = setTimeout(() => patch(byId("notice")), NOTICE_MS);
}

/** @type {(action: string, target: string, noun: string) => Promise<void>} */
async function steer(action, target, noun) {
  const order = `${action} ${noun}`;
  pendingTargets.add(target);
  notify(`Asking to ${order}…`, true);
  const slow = setTimeout(() => notify(`No answer yet. The order to ${order} may still be carried out.`, true), SLOW_ORDER_MS);
  const outcome = await ask(address("/steer", { action, target }), { method: "POST" }).then(
    (text) => `Done: ${order}${text.replace(/^done/, "").trim()}`,
    (error) => `Cannot ${order}: ${error.message}`);
  clearTimeout(slow);
  notify(outcome);
  await refreshAll();
  pendingTargets.delete(target);
}

/** @type {(target: string, noun: string) => void} */
function confirmCancel(target, noun) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("confirm"));
  patch(byId("question"), `Cancel ${noun}?`);
  dialog.returnValue = "";
  dialog.onclose = () => dialog.returnValue === "yes" && steer("cancel", target, noun);
  dialog.showModal();
}

/**
 * The detail of a click counts the clicks in a row, and is 0 for a key.
 * @type {(button: HTMLElement, event: MouseEvent) => void}
 */
function press(button, event) {
  const { action = "", target = "", noun = "" } = button.dataset;
  const { changed = 0, moved = 0 } = buttonHistory.get(button) ?? {};
  if (event.detail > 1 || pendingTargets.has(target)) return;
  if (performance.now() - Math.max(changed, event.detail ? moved : 0) < SETTLE_MS)
    notify("That button has only just changed, so nothing was done. Press it again if you mean it.");
  else if (action === "cancel") confirmCancel(target, noun);
  else steer(action, target, noun);
}

document.addEventListener("pointerover", (event) =>
  holdStill(event.pointerType === "mouse" ? around(event, "[data-action]") : null));
document.documentElement.addEventListener("pointerleave", () => holdStill(null));
// The second click of a pair on Cancel must not answer the question that the first has raised.
byId("confirm").addEventListener("click", (event) => event.detail > 1 && event.preventDefault());
