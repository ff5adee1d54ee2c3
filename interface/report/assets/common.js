"use strict";
// Users' text reaches the page only as text nodes: no script builds HTML from it.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const number = (value) => value.toLocaleString("en");
const percent = (fraction) => `${Math.round(100 * fraction)}%`;
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const range = (length) => Array.from({ length }, (_, index) => index);
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
const fold = (text) => text.normalize("NFKC").toLowerCase();
const counted = (count, noun, plural = `${noun}s`) => `${number(count)} ${count === 1 ? noun : plural}`;

function shorten(text, length) {
  if (text.length <= length) return text;
  return `${text.slice(0, length - 1).replace(/[\ud800-\udbff]$/, "")}…`;
}

/** Attributes that are functions become listeners; false or missing attributes and children are left out. */
function filledNode(node, attributes = {}, ...children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== false && value !== undefined) node.setAttribute(name, value);
  }
  node.append(...children.filter(Boolean));
  return node;
}

const element = (tag, ...content) => filledNode(document.createElement(tag), ...content);
const shape = (tag, ...content) => filledNode(document.createElementNS("http://www.w3.org/2000/svg", tag), ...content);
const button = (text, click, attributes = {}) => element("button", { type: "button", click, ...attributes }, text);
const link = (text, click, attributes = {}) => button(text, click, { class: "link", dir: "auto", ...attributes });
const dot = (colour) => element("i", { class: "dot", style: `--colour:${colour}` });
const fill = (node, ...children) => node.replaceChildren(...children.filter(Boolean));
const isTyping = ({ target }) => target.matches("input:not([type=checkbox]), select, textarea");
const hasModifier = (event) => event.ctrlKey || event.metaKey || event.altKey;

/** What a served page adds: `review/assets/` fills these in. In a file they do nothing. */
const editor = {
  isOn: false,
  groupBox: () => null,
  groupTools: () => [],
  groupsDrawn: () => {},
  rowBox: () => null,
  rowTools: () => [],
  rowsDrawn: () => {},
  rowsRefiltered: () => {},
  imageOf: () => null,
  start: () => {},
};

/** Runs `draw`, and gives the focus back to the element with the same `data-focus`, or else to its list item. */
function keepingFocus(root, draw) {
  const active = root.contains(document.activeElement) && document.activeElement;
  const item = active && active.closest("li[data-item]");
  const place = item && [...item.parentElement.children].indexOf(item);
  draw();
  if (!active || active.isConnected) return;
  const same = item && [...root.children].find((each) => each.dataset.item === item.dataset.item);
  const control = [...((item ? same : root)?.querySelectorAll("[data-focus]") ?? [])].find((each) => each.dataset.focus === active.dataset.focus);
  const heir = control ?? (same || root.children[Math.min(place || 0, root.children.length - 1)]);
  if (heir?.matches("li")) heir.tabIndex = -1;
  heir?.focus({ preventScroll: true });
}

/**
 * Makes a long list one stop for Tab: arrow keys move between its items, and Tab reaches the current item's controls.
 *
 * A key on an item presses the control whose `aria-keyshortcuts` names it. Returns what to call after drawing.
 */
function keyboardList(list) {
  let current = null;
  const mark = () => {
    const items = [...list.querySelectorAll("li[data-item]")];
    const chosen = items.find((item) => item.dataset.item === current) ?? items[0];
    for (const item of items) for (const node of [item, ...item.querySelectorAll("button, input")]) node.tabIndex = item === chosen ? 0 : -1;
  };
  list.addEventListener("focusin", ({ target }) => {
    current = target.closest("li[data-item]")?.dataset.item;
    mark();
  });
  list.addEventListener("keydown", (event) => {
    const item = event.target.closest("li[data-item]");
    if (!item || hasModifier(event)) return;
    const items = [...list.children];
    const across = items.filter((each) => each.offsetTop === items[0].offsetTop).length;
    const step = { ArrowDown: across, ArrowUp: -across, ArrowRight: across > 1 && 1, ArrowLeft: across > 1 && -1, Home: -Infinity, End: Infinity }[event.key];
    const key = event.key === " " ? "Space" : capitalised(event.key);
    const isNative = event.target !== item && ["Space", "Enter"].includes(key);
    const control = !isNative && [...item.querySelectorAll("[aria-keyshortcuts]")].find((each) => each.getAttribute("aria-keyshortcuts") === key);
    if (!step && !control) return;
    event.preventDefault();
    if (control) return void (event.repeat || control.click());
    const wanted = items.indexOf(item) + step;
    if (wanted >= items.length && Number.isFinite(wanted) && !list.nextElementSibling.hidden) list.nextElementSibling.click();
    list.children[clamp(wanted, 0, list.children.length - 1)].focus();
  });
  return mark;
}

// A dialog gives the focus back to the control that opened it, but that may have been drawn anew meanwhile.
document.addEventListener(
  "close",
  () => {
    if (!document.activeElement.matches("body, dialog:not([open]) *")) return;
    document.querySelector('[role=tabpanel]:not([hidden]) li[data-item][tabindex="0"]')?.focus({ preventScroll: true });
  },
  true,
);

// No gesture acts twice. The second click of a double-click would land on whatever the first had put there.
let lastClick = { timeStamp: -Infinity };
document.addEventListener(
  "click",
  (event) => {
    if (!event.isTrusted || !event.detail || event.target.closest("input, label, select, [data-zoom], [data-step]")) return;
    const since = event.timeStamp - lastClick.timeStamp;
    const isDoubleTap = event.pointerType === "touch" && since < 300 && Math.hypot(event.clientX - lastClick.clientX, event.clientY - lastClick.clientY) < 24;
    const isDeliberate = event.target.closest("[data-repeats]") && since > 250;
    if (!isDoubleTap && (event.detail === 1 || isDeliberate)) return void (lastClick = event);
    event.preventDefault();
    event.stopPropagation();
  },
  true,
);

document.addEventListener("click", async ({ target }) => {
  target.closest("[data-close]")?.closest("dialog").close();
  if (!target.matches("[data-copy]")) return;
  const code = target.previousElementSibling;
  getSelection().selectAllChildren(code);
  // Where the browser keeps its clipboard from a file, the command is at least selected.
  target.textContent = (await navigator.clipboard?.writeText(code.textContent).then(() => "Copied", () => null)) ?? "Selected";
  setTimeout(() => (target.textContent = "Copy"), 2000);
});

function saveFile(name, type, ...parts) {
  const href = URL.createObjectURL(new Blob(parts, { type }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** HTML allows some characters in a name that XML does not. */
const saveSvg = (name, svg) => saveFile(`${name}.svg`, "image/svg+xml", new XMLSerializer().serializeToString(svg).replace(/[\0-\x08\v\f\x0e-\x1f\ufffe\uffff]/g, ""));
