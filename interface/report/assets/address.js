// What the reader is looking at. It is kept in the address, so that Back, a reload and a link all restore it.

/**
 * Texts by key, none of them blank. `view` names the tab, and `level` holds for Groups and Rows alike.
 * Groups has `find` and `sort`, Teach has `mode`, and the rest belong to Rows. Rows count from 1, as in the input.
 */
let view = {};

/** By name: `enter()` draws a view for the address, and `refresh()` draws it again after the sorting has changed. */
const views = {};
const shownView = () => (Object.hasOwn(views, view.view) ? view.view : "overview");

/** How far down the page the reader is, and how many entries the view lists. Back restores both. */
let place = {};

/** The page works without a history, and a browser may refuse it one. */
function recordHistory(method) {
  if (self !== top) return; // A notebook's Back button is the notebook's.
  const address = Object.assign(new URL(location), { hash: new URLSearchParams(view) });
  try {
    history[method]({ ...place, y: scrollY }, "", address);
  } catch (error) {
    if (error.name !== "SecurityError") throw error;
  }
}

let placeTimer = 0;
/** Browsers limit how often the address may change. */
function recordPlaceSoon() {
  clearTimeout(placeTimer);
  placeTimer = setTimeout(recordHistory, 200, "replaceState");
}

/** Changes the address, and shows the result from its top. With `replace`, Back passes over the change. */
function go(changes, { replace = false, stay = false } = {}) {
  clearTimeout(placeTimer);
  const before = String(new URLSearchParams(view));
  if (!replace) recordHistory("replaceState");
  const kept = Object.entries({ ...view, ...changes }).filter(([, value]) => value !== null && value !== false && value !== "");
  view = Object.fromEntries(kept.map(([key, value]) => [key, String(value)]));
  if (!stay) place = {};
  show();
  if (!stay) scrollTo(0, 0);
  recordHistory(replace || before === String(new URLSearchParams(view)) ? "replaceState" : "pushState");
}

function readAddress() {
  clearTimeout(placeTimer);
  for (const dialog of document.querySelectorAll("dialog[open]")) dialog.close();
  view = Object.fromEntries([...new URLSearchParams(location.hash.slice(1))].filter(([, value]) => value));
  place = (self === top && history.state) || {};
  show();
  scrollTo(0, place.y ?? 0);
}

function show() {
  const name = shownView();
  const isLeaving = document.activeElement.closest(`[role=tabpanel]:not(#${name})`);
  for (const tab of document.querySelectorAll("[role=tab]")) {
    const isShown = tab.dataset.view === name;
    tab.setAttribute("aria-selected", isShown);
    tab.tabIndex = isShown ? 0 : -1;
    byId(tab.dataset.view).hidden = !isShown;
  }
  if (isLeaving) byId(`tab-${name}`).focus({ preventScroll: true });
  showLevels();
  views[name].enter();
  if (isLeaving && name === "rows") byId("row-list").firstElementChild.focus({ preventScroll: true });
}

function showLevels() {
  const choice = (level) => {
    const attributes = { "aria-pressed": String(level === shownLevel()), "data-focus": level.key };
    return filledNode(button(level.title, () => go({ level: level.key, group: null }), attributes), {}, element("span", {}, number(level.groups.length)));
  };
  for (const root of document.querySelectorAll(".levels")) {
    keepingFocus(root, () => fill(root, ...sorting.levels.map(choice)));
    root.hidden = sorting.levels.length < 2;
  }
}

/** Keeps a search box, a list of options or a tick box to one key of the address. Returns what sets it from there. */
function bindControl(id, key, options = {}) {
  const control = byId(id);
  const isBox = control?.type === "checkbox";
  // A search is one step in the history, however many keys it takes.
  if (control?.type === "search") control.addEventListener("input", () => go({ [key]: control.value }, { replace: key in view }));
  else control?.addEventListener("change", () => go({ [key]: isBox ? control.checked && 1 : control.value }, options));
  return () => {
    if (isBox) control.checked = key in view;
    else if (control && control.value !== (view[key] ?? "")) control.value = view[key] ?? "";
    if (control?.selectedIndex < 0) control.selectedIndex = 0;
  };
}

/** Lists rows under these filters and no others. */
const visitRows = (filters) => go({ ...noFilters(), order: null, pane: null, view: "rows", level: null, ...filters });
const visitGroup = (group) => visitRows({ level: group.level.key, group: group.id });

const tabs = [...document.querySelectorAll("[role=tab]")];
for (const [at, tab] of tabs.entries()) {
  tab.addEventListener("click", () => go({ view: tab.dataset.view }));
  tab.addEventListener("keydown", ({ key }) => {
    const next = { ArrowLeft: tabs.at(at - 1), ArrowRight: tabs[(at + 1) % tabs.length] }[key];
    next?.focus();
    next?.click();
  });
}
byId("skip-to-rows").addEventListener("click", () => {
  go({ view: "rows", pane: null });
  byId("row-list").firstElementChild?.focus();
});
if (self === top) history.scrollRestoration = "manual";
addEventListener("popstate", readAddress);
addEventListener("scroll", recordPlaceSoon, { passive: true });
