// The keyboard. A list is one stop of the Tab key, and the arrows move between its rows.

/** @type {(row: HTMLElement) => HTMLElement[]} */
const controlsOf = (row) => (row.matches("a, summary") ? [row] : findAll("a, button", row));
/** @type {(list: HTMLElement) => HTMLElement[]} */
const rowsOf = (list) => findAll("[data-row]", list).filter((row) => controlsOf(row).length);

/** @type {() => void} */
function setTabStops() {
  for (const list of findAll("[data-rows]")) {
    const rows = rowsOf(list);
    const current = rows.find((row) => row.contains(document.activeElement))
      ?? rows.find((row) => controlsOf(row)[0].getAttribute("tabindex") === "0") ?? rows[0];
    for (const row of rows)
      for (const control of controlsOf(row)) control.tabIndex = row === current ? 0 : -1;
  }
}

/**
 * If the change removes the element that has the focus, the nearest thing that is left takes it.
 * @type {(change: () => void) => void}
 */
function keepingFocus(change) {
  const focused = document.activeElement;
  const row = /** @type {HTMLElement | null | undefined} */ (focused?.closest("[data-row]"));
  const heirs = [row, row?.nextElementSibling, row?.previousElementSibling, focused?.closest("section")];
  change();
  if (focused && !focused.isConnected) {
    const heir = /** @type {HTMLElement | undefined} */ (heirs.find((element) => element?.isConnected));
    (heir?.matches("[data-row]") ? controlsOf(heir)[0] : heir)?.focus({ preventScroll: true });
  }
  setTabStops();
}

/** @type {(event: KeyboardEvent) => void} */
function moveAmongRows(event) {
  const row = around(event, "[data-row]");
  const list = around(event, "[data-rows]") ?? findAll("[data-rows]", around(event, "section") ?? document)
    .find((candidate) => candidate.offsetParent);
  const rows = list ? rowsOf(list) : [];
  const at = row ? rows.indexOf(row) : -1;
  /** @type {Record<string, number>} */
  const places = row ? { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: rows.length - 1 } : { ArrowDown: 0 };
  if (!rows.length || !(event.key in places)) return;
  event.preventDefault();
  const next = rows[places[event.key]];
  if (next) controlsOf(next)[0].focus();
}

document.addEventListener("focusin", setTabStops);
document.addEventListener("keydown", (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey || around(event, "dialog")) return;
  const isTyping = around(event, "input");
  if (event.repeat && event.key === "Enter") event.preventDefault();
  else if (event.key === "Escape" && !isTyping) goUp();
  else if (event.key === "/" && !isTyping) {
    event.preventDefault();
    const fields = findAll("input").filter((field) => field.offsetParent);
    (around(event, "#chosen") ? fields.at(-1) : fields[0])?.focus();
  } else if (!around(event, "pre")) moveAmongRows(event);
});
