"use strict";
// Users' text reaches the page only as text nodes: none of the report's scripts parses HTML.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const number = (value) => value.toLocaleString("en");
const percent = (fraction) => `${Math.round(100 * fraction)}%`;
const range = (length) => Array.from({ length }, (_, index) => index);
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
const fold = (text) => text.normalize("NFKC").toLowerCase();
const counted = (count, noun, plural = `${noun}s`) => `${number(count)} ${count === 1 ? noun : plural}`;

function shorten(text, length) {
  if (text.length <= length) return text;
  return `${text.slice(0, length - 1).replace(/[\ud800-\udbff]$/, "")}…`;
}

/** Attributes that are functions become listeners; false attributes and children are left out. */
function filledNode(node, attributes = {}, ...children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== false) node.setAttribute(name, value);
  }
  node.append(...children.filter(Boolean));
  return node;
}

const element = (tag, ...content) => filledNode(document.createElement(tag), ...content);
const shape = (tag, ...content) => filledNode(document.createElementNS("http://www.w3.org/2000/svg", tag), ...content);
const dot = (colour) => element("i", { class: "dot", style: colour ? `--colour:${colour}` : false });
const link = (text, click) => element("button", { type: "button", class: "link", dir: "auto", click }, text);

/** A row's text with the search terms marked. A long one opens on request. */
function rowText(text, terms) {
  const paragraph = element("p", { class: "text", dir: "auto" }, ...highlighted(text.length > 260 ? shorten(text, 200) : text, terms));
  if (text.length > 260) {
    const open = () => {
      paragraph.replaceChildren(...highlighted(text, terms));
      paragraph.tabIndex = -1;
      paragraph.focus();
    };
    paragraph.append(" ", link("more", open));
  }
  return paragraph;
}

/** Shows one page of any number of entries, so that the document stays small. */
class PagedList {
  static SIZE = 50;

  constructor(root, render) {
    this.render = render;
    this.list = root.querySelector("ol");
    this.status = root.querySelector("[role=status]");
    [this.previous, this.next] = root.querySelectorAll("[data-page]");
    this.previous.addEventListener("click", () => this.turn(this.page - 1));
    this.next.addEventListener("click", () => this.turn(this.page + 1));
  }

  /** Starts at the first page, or at the page that holds `current`. */
  show(entries, current = null) {
    Object.assign(this, { entries, current });
    this.turn(Math.floor(entries.indexOf(current) / PagedList.SIZE));
  }

  turn(page) {
    const total = this.entries.length;
    const last = Math.max(0, Math.ceil(total / PagedList.SIZE) - 1);
    this.page = clamp(page, 0, last);
    const start = this.page * PagedList.SIZE;
    const shown = this.entries.slice(start, start + PagedList.SIZE);
    const hadFocus = this.list.contains(document.activeElement);
    const items = shown.map((entry) => element("li", { "aria-current": entry === this.current }, ...this.render(entry)));
    this.list.replaceChildren(...items);
    if (hadFocus) this.list.focus({ preventScroll: true });
    this.list.scrollTop = items[shown.indexOf(this.current)]?.offsetTop ?? 0;
    this.status.textContent = total ? `${number(start + 1)}–${number(start + shown.length)} of ${number(total)}` : "Nothing matches";
    // Unlike `disabled`, this lets a button keep the keyboard's focus.
    this.previous.setAttribute("aria-disabled", this.page === 0);
    this.next.setAttribute("aria-disabled", this.page === last);
  }
}

function csvCell(value) {
  let cell = String(value);
  // A spreadsheet would run such a cell as a formula, unless it is a plain number.
  if (/^[\t\r]*[=+\-@]/.test(cell) && !/^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(cell)) cell = `'${cell}`;
  return /[",;\t\r\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell;
}

function saveFile(name, type, ...parts) {
  const href = URL.createObjectURL(new Blob(parts, { type }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function downloadCsv(name, header, rows) {
  const lines = [header, ...rows].map((row) => `${row.map(csvCell).join(",")}\r\n`);
  // Without the byte-order mark, Excel reads UTF-8 as a local code page.
  saveFile(name, "text/csv", "\ufeff", lines.join(""));
}

/** `history.pushState` or `replaceState`. The page works without them, and browsers may refuse them. */
function recordHistory(method, address) {
  if (self !== top) return; // A notebook's Back button is the notebook's.
  try {
    history[method](null, "", address);
  } catch (error) {
    if (error.name !== "SecurityError") throw error;
  }
}

// Followed as links, these would take the view out of the address, or load the notebook into its own frame.
for (const anchor of document.querySelectorAll('a[href^="#"]')) {
  anchor.addEventListener("click", (event) => {
    event.preventDefault();
    recordHistory("pushState", location.href);
    const section = Object.assign(byId(anchor.getAttribute("href").slice(1)), { tabIndex: -1 });
    section.focus({ preventScroll: true });
    section.scrollIntoView();
  });
}

for (const button of document.querySelectorAll("[data-copy]")) {
  button.addEventListener("click", async () => {
    const code = button.previousElementSibling;
    getSelection().selectAllChildren(code);
    // Where the browser keeps its clipboard from a file, the command is at least selected.
    button.textContent = (await navigator.clipboard?.writeText(code.textContent).then(() => "Copied", () => null)) ?? "Selected";
    setTimeout(() => (button.textContent = "Copy"), 2000);
  });
}
