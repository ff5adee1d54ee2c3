// A dialog in which to choose one group or several, or to name a new one.
//
// A choice is a group's key, or a name: a new one, or NONE. That is also how a step gives a label.

const OPTIONS_SHOWN = 60;
let picking = null;

/**
 * Resolves to the choices, or to null if the dialog is cancelled.
 *
 * `groups` are those on offer, the likeliest first. With `forRows`, "None of these" and a new name are offered too.
 * `several` is whether it starts with tick boxes, and `verb` labels the button that ends such a choice.
 */
function pickGroups({ title, about = "", groups, chosen = [], several = false, forRows = false, verb = "Choose", typed = "" }) {
  return new Promise((resolve) => {
    picking = { groups: groups.filter(({ name }) => !forRows || name !== NONE), chosen: new Set(chosen), several, forRows, verb, resolve, active: 0, result: null };
    byId("picker-title").textContent = title;
    byId("picker-about").textContent = shorten(about, 240);
    Object.assign(byId("picker-input"), { value: typed, placeholder: forRows ? `Search, or type a new ${GROUP}` : "Search" });
    byId("picker").showModal();
    showOptions();
    // On a phone, the keyboard would cover the likeliest groups.
    (matchMedia("(pointer: coarse)").matches ? byId("options") : byId("picker-input")).focus();
  });
}

/** A name such as "cluster 2" says little without a typical text, or some photos. `row` itself is no example. */
function sampleOf(group, row = null) {
  const rows = (group.samples ??= typicalRows(group, page.images ? 4 : 2)).filter((each) => page.item[each] !== page.item[row]);
  if (page.images) return element("span", { class: "samples" }, ...rows.slice(0, 3).map((each) => picture(each)));
  return rows.length > 0 && element("span", { class: "sample wide", dir: "auto" }, `e.g. ${shorten(page.item[rows[0]], 120)}`);
}

const plainName = (text) => searchable(text).replace(/[>›]/g, " ").replace(/[\s_-]+/g, " ").trim();

/** The groups whose names hold the query's words. A parent is rarely meant, so all leaves come before it. */
function groupsMatching(groups, query) {
  const words = plainName(query).split(" ").filter(Boolean);
  const terms = words.map((word) => word.replaceAll('"', ""));
  const matches = searcher((at) => plainName(groups[at].title));
  const isExact = (group) => words.length > 0 && [group.title, group.shortTitle].some((name) => plainName(name) === words.join(" "));
  const found = groups.filter((group, at) => matches(at, terms) || isExact(group));
  return ranked(found, (group) => 2 * (!picking.forRows || !group.children.length) + isExact(group));
}

/** Groups that a mistyped name may have meant: those that share most of its pairs of letters. */
function groupsSpeltLike(query) {
  const pairs = (text) => new Set(range(text.length + 1).map((at) => ` ${text} `.slice(at, at + 2)));
  const typed = pairs(plainName(query));
  const likeness = (name) => (2 * [...pairs(plainName(name))].filter((pair) => typed.has(pair)).length) / (typed.size + pairs(plainName(name)).size);
  const score = (group) => Math.max(likeness(group.title), ...lineage(group).map(({ shortTitle }) => likeness(shortTitle)));
  return ranked(picking.groups.filter((group) => !group.children.length && score(group) >= 0.55), score).slice(0, 3);
}

function pickerOptions() {
  const { groups, chosen, forRows } = picking;
  const query = byId("picker-input").value.trim();
  const options = groupsMatching(groups, query).slice(0, OPTIONS_SHOWN).map((group) => ({
    choice: group.key,
    content: [groupChip(group), sampleOf(group), element("span", { class: "muted" }, `${group.children.length ? "parent · " : ""}${number(group.size)}`)],
  }));
  const named = [...chosen].filter((choice) => typeof choice === "string" && choice !== NONE).map((choice) => ({ choice, content: [element("bdi", {}, choice), element("span", { class: "badge new" }, "New")] }));
  const isTaken = groups.some((group) => plainName(group.title) === plainName(query));
  return [
    ...(query ? [] : named),
    ...options,
    forRows && (!query || "none of these".startsWith(plainName(query))) && { choice: NONE, content: ["None of these"] },
    forRows && query && !isTaken && { isNew: true, choice: query, content: [element("bdi", { class: "create" }, `New ${GROUP} “${query}”…`)] },
  ].filter(Boolean);
}

function showOptions() {
  const { chosen, several, forRows, verb } = picking;
  picking.options = pickerOptions();
  picking.active = clamp(picking.active, 0, picking.options.length - 1);
  const line = (option, at) => {
    const attributes = { id: `option-${at}`, role: "option", class: at === picking.active && "active", "aria-selected": String(several ? chosen.has(option.choice) : at === picking.active) };
    return element("li", { ...attributes, click: () => chooseOption(option, at) }, ...option.content);
  };
  fill(byId("options"), ...picking.options.map(line), !picking.options.length && element("li", { class: "muted" }, "Nothing matches"));
  byId("options").setAttribute("aria-multiselectable", several);
  byId("picker-input").setAttribute("aria-activedescendant", `option-${picking.active}`);
  const mayBeSeveral = forRows && sorting.several;
  for (const [id, isShown] of Object.entries({ options: true, "ask-new": false, "picker-foot": several || mayBeSeveral, "picker-several-label": mayBeSeveral, "picker-done": several })) byId(id).hidden = !isShown;
  byId("picker-foot").querySelector(".keys").hidden = !several;
  byId("picker-several").checked = several;
  byId("picker-done").textContent = `${verb} ${chosen.size ? number(chosen.size) : ""}`;
  byId("picker-done").setAttribute("aria-disabled", !chosen.size);
}

function chooseOption({ choice, isNew }, at = 0) {
  if (isNew) return askBeforeCreating(choice);
  if (!picking.several || choice === NONE) return finishPicking([choice]);
  if (!picking.chosen.delete(choice)) picking.chosen.add(choice);
  picking.active = at;
  showOptions();
  byId("picker-input").select(); // The next letter starts the next search.
}

/** A typing error must not become a group. */
function askBeforeCreating(name) {
  const shownAt = performance.now();
  const choosing = (choice) => () => {
    if (performance.now() - shownAt < 300) return; // The Enter that led here, pressed twice.
    if (picking.several) byId("picker-input").value = "";
    chooseOption({ choice });
  };
  const near = groupsSpeltLike(name).map((group) => button(groupChip(group), choosing(group.key)));
  const back = () => {
    showOptions();
    byId("picker-input").focus();
  };
  fill(
    byId("ask-new"),
    element("p", {}, `There is no ${GROUP} called “`, element("bdi", {}, name), near.length ? "”. Did you mean one of these?" : "”. Create it?"),
    near.length && element("div", { class: "near" }, ...near),
    element("div", { class: "actions" }, button(`Create this ${GROUP}`, choosing(name), { class: !near.length && "primary" }), button("Back", back)),
  );
  for (const id of ["options", "picker-foot", "ask-new"]) byId(id).hidden = id !== "ask-new";
  byId("ask-new").querySelector("button").focus();
}

function finishPicking(choices) {
  if (!choices.length) return;
  picking.result = choices;
  byId("picker").close();
}

byId("picker").addEventListener("close", () => byId("picker").open || picking.resolve(picking.result));
byId("picker").addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) finishPicking([...picking.chosen]);
  else if (event.isComposing || !event.target.matches("#picker-input, #options")) return;
  else if (event.key === "Enter") event.repeat || (picking.options[picking.active] && chooseOption(picking.options[picking.active], picking.active));
  else if (!step) return;
  event.preventDefault();
  if (!step) return;
  picking.active += step;
  showOptions();
  byId(`option-${picking.active}`)?.scrollIntoView({ block: "nearest" });
});
byId("picker-input").addEventListener("input", () => {
  picking.active = 0;
  showOptions();
  byId("options").scrollTop = 0;
});
byId("picker-several").addEventListener("change", ({ target }) => {
  picking.several = target.checked;
  showOptions();
});
byId("picker-done").addEventListener("click", () => finishPicking([...picking.chosen]));
