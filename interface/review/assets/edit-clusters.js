// Moves rows, and renames, merges and splits clusters, in the report on a clustering.

const LIVE_PARTS = ["figures", "headline", "found", "counts", "run"];
const { noun } = data;
const selected = new Set();
const dialog = byId("dialog");
const picker = new Picker(byId("picker"), () => dialog.close());
let moved = new Set(data.moved);
let fetching = false;

// A file holds only some thumbnails. The server has the rest.
pictures.sourceOf = (row) => thumbnails.get(row) ?? (data.images && data.cluster[row] >= 0 && address(`thumbnail/${data.row[row]}`));

const editing = () => shownLevel() === columns.own;
const movable = (row) => editing() && data.cluster[row] >= 0;
const chosenCluster = () => (editing() ? spanOf(columns.own)?.[0] : undefined);

function editButtons(label) {
  const button = (edit, text, words) => element("button", { type: "button", "data-edit": edit, "aria-label": words }, text);
  return [button("rename", "Rename", `Rename ${label}`), button("merge", "Merge", `Merge ${label} into another`), button("split", "Split", `Split ${label} in two`)];
}
cardExtras.of = (cluster) => element("div", { class: "cluster-tools" }, ...editButtons(shorten(data.names[cluster], 100)));
byId("cluster-tools").append(...editButtons("this cluster"));

const plainRow = list.render;
list.render = (row) => {
  const parts = plainRow(row);
  if (!movable(row)) return parts;
  const label = shorten(data.item[row], 60);
  const change = ({ target }) => {
    selected[target.checked ? "add" : "delete"](row);
    showSelection();
  };
  const box = element("input", { id: `select-${row}`, type: "checkbox", "aria-label": `Select ${label}`, checked: selected.has(row) && "", change });
  if (moved.has(data.row[row])) parts.at(-1).querySelector(".detail bdi").after(element("span", { class: "yours" }, "moved by you"));
  return [element("label", { class: "select" }, box), ...parts, element("button", { id: `move-${row}`, type: "button", "aria-label": `Move ${label}`, click: () => move([row]) }, "Move")];
};
const plainShow = list.show.bind(list);
list.show = (...entries) => {
  plainShow(...entries);
  showSelection();
};

function showSelection() {
  const listed = state.listed.filter(movable);
  const all = listed.length > 0 && listed.every((row) => selected.has(row));
  Object.assign(byId("select-all"), { checked: all, indeterminate: selected.size > 0 && !all });
  byId("selected").textContent = selected.size ? `${number(selected.size)} selected` : `Select all ${number(listed.length)}`;
  enable(byId("move"), selected.size);
  byId("row-tools").hidden = !editing();
  byId("other-level").hidden = editing();
  const name = data.names[chosenCluster()];
  byId("cluster-tools").hidden = name === undefined;
  byId("chosen-name").textContent = name ?? "";
}

/** Opens the dialog. `options` is the picker's, and gets a function that makes an option from a request. */
function offer({ title, note, field, typed = "", options, then = () => {} }) {
  if (document.body.classList.contains("halted")) return;
  const { naming } = data;
  const option = (request, content, fresh = false) => ({
    content,
    fresh,
    pick: async () => {
      dialog.close();
      if (await send("answer", { ...request, naming })) then();
    },
  });
  byId("dialog-title").textContent = title;
  byId("dialog-note").textContent = note;
  picker.input.placeholder = picker.input.ariaLabel = field;
  picker.options = (text, terms) => options(option, text, terms);
  dialog.showModal();
  picker.reset(typed);
  picker.input.focus();
  picker.input.select();
}

/** The clusters whose names hold the terms, an exact match first, each with what its option shows. */
function clustersFound(typed, terms, except = null) {
  const sizes = data.names.map(() => 0);
  for (const cluster of data.cluster) if (cluster >= 0) sizes[cluster] += 1;
  // The name of a cluster of images may say nothing, so a few of them stand beside it.
  const samples = data.names.map(() => []);
  for (const row of thumbnails.keys()) if (samples[data.cluster[row]].length < 3) samples[data.cluster[row]].push(row);
  const exact = (cluster) => fold(data.names[cluster]) === fold(typed);
  return range(sizes.length)
    .filter((cluster) => cluster !== except && terms.every((term) => fold(data.names[cluster]).includes(term)))
    .sort((first, second) => exact(second) - exact(first) || data.names[first].localeCompare(data.names[second]))
    .map((cluster) => ({
      name: data.names[cluster],
      content: [
        dot(data.colours[cluster]),
        element("bdi", {}, ...highlighted(data.names[cluster], terms)),
        ...samples[cluster].map(picture),
        element("span", { class: "muted" }, number(sizes[cluster])),
      ],
    }));
}

const isTaken = (name) => data.names.some((other) => fold(other) === fold(name));
const proposal = (words, name) => [element("span", {}, `${words} `, element("b", { dir: "auto" }, name))];

/** The options that send a `request`'s rows to a cluster, to a new one, or to none. */
const destinations = (request) => (option, typed, terms) => [
  ...clustersFound(typed, terms).map(({ name, content }) => option({ ...request, to: name }, content)),
  ...(typed && !isTaken(typed) ? [option({ ...request, to: typed, new: true }, proposal("New cluster", typed), true)] : []),
  ...(typed || isTaken(NONE) ? [] : [option({ ...request, to: NONE, new: true }, [element("span", {}, "None of these")])]),
];

function move(rows) {
  const request = { do: "move", rows: rows.map((row) => data.row[row]) };
  offer({
    title: `Move ${counted(rows.length, noun)} to…`,
    note: rows.length === 1 ? shorten(data.item[rows[0]], 200) : `Similar ${noun}s will follow.`,
    field: "Find a cluster, or name a new one",
    options: destinations(request),
    then: () => {
      for (const row of rows) selected.delete(row);
      keepingPlace(showRows);
    },
  });
}

const EDITS = {
  rename: (cluster, name) =>
    offer({
      title: "Rename",
      note: name,
      field: "A new name",
      typed: name,
      options: (option, typed) => (typed ? [option({ do: "rename", cluster: name, to: typed }, proposal("Call it", typed))] : []),
    }),
  merge: (cluster, name) =>
    offer({
      title: "Merge into…",
      note: `“${name}” joins the cluster that you choose, and takes its name.`,
      field: "Find a cluster",
      options: (option, typed, terms) => clustersFound(typed, terms, cluster).map((other) => option({ do: "merge", cluster: name, to: other.name }, other.content)),
    }),
  split: (cluster, name) => send("answer", { do: "split", cluster: name, naming: data.naming }),
};

/** Redraws the list without losing the reader's page, scroll or focus. */
function keepingPlace(redraw) {
  const [{ page }, { scrollTop }, focused] = [list, list.list, document.activeElement];
  const hadFocus = list.list.contains(focused) || byId("cards").contains(focused);
  redraw();
  list.turn(page);
  list.list.scrollTop = scrollTop;
  if (hadFocus && !focused.isConnected) (byId(focused.id) ?? list.list).focus({ preventScroll: true });
}

/** The changes that keep each level's filter on its group. A merge changes ids, and a rename changes names. */
function following(before) {
  const changes = {};
  for (const [old, group] of before) {
    const now = columns.groups.find(({ key }) => key === old.key);
    const found = now?.names.indexOf(old.names[group]) ?? -1;
    // Other levels are made anew after each edit, so their ids mean nothing.
    const sameIds = group < 0 || (now === columns.own && now.names.length >= old.names.length);
    changes[old.key] = found >= 0 ? found : sameIds ? group : null;
  }
  return changes;
}

/** Takes in the clusters, levels and findings as they now are. The map's points stay where they were. */
function refresh({ html, ...changes }) {
  const chosen = columns.groups.filter(spanOf).map((column) => [column, spanOf(column)[0]]);
  Object.assign(data, changes);
  [moved, columns] = [new Set(data.moved), readColumns()];
  alterView(following(chosen), "replaceState");
  // The one place that parses HTML: the report's own template made it, and has escaped every text.
  const fresh = new DOMParser().parseFromString(html, "text/html");
  keepingPlace(() => {
    for (const id of LIVE_PARTS) byId(id)?.replaceChildren(...(fresh.getElementById(id)?.childNodes ?? []));
    buildControls();
    show();
  });
}

let checked = null; // The random row on show. Its group holds still, so that Yes means what was read.

function showCheck({ question, checks, wantedChecks }) {
  if (!checked && wantedChecks) byId("checking").open = true;
  write(byId("checks-done"), checks < wantedChecks ? `${number(checks)} of ${number(wantedChecks)}` : checks ? `${number(checks)} done` : "for the accuracy and the shares");
  byId("check").hidden = !question;
  if (!question || (question.row === checked?.row && isTaken(checked.group))) return;
  checked = question;
  byId("text").replaceChildren(data.images ? element("img", { src: address(`thumbnail/${question.row}`), alt: question.text }) : question.text);
  byId("check-group").textContent = question.group;
}

const checkRequest = () => ({ do: "move", rows: [checked.row], check: true });
const REPLIES = {
  yes: () => send("answer", { ...checkRequest(), to: checked.group }),
  other: () => offer({ title: "Where does it belong?", note: shorten(checked.text, 200), field: "Find a cluster, or name a new one", options: destinations(checkRequest()) }),
  none: () => send("answer", { ...checkRequest(), to: NONE, new: !isTaken(NONE) }),
};
for (const [name, reply] of Object.entries(REPLIES)) {
  const inSight = () => {
    const { top, bottom } = byId("check").getBoundingClientRect();
    return byId("checking").open && bottom > 0 && top < innerHeight;
  };
  byId(`check-${name}`).addEventListener("click", (event) => event.detail < 2 && reply());
  onKeys({ [name[0]]: () => inSight() && reply() });
}

let disputed = null; // A row on which the model and the teacher disagree. It too holds still.

function showDispute(now) {
  byId("dispute").hidden = !now.disputed;
  if (!now.disputed || (now.disputed.row === disputed?.row && isTaken(disputed.group))) return;
  disputed = now.disputed;
  byId("dispute-text").textContent = disputed.text;
  byId("dispute-model").textContent = `Model: ${disputed.group}`;
  byId("dispute-teacher").textContent = `Teacher: ${disputed.teacher}`;
  byId("dispute-teacher").hidden = !disputed.teacher;
}

const settle = (to) => send("answer", { do: "move", rows: [disputed.row], to, new: !isTaken(to) });
byId("dispute-model").addEventListener("click", (event) => event.detail < 2 && settle(disputed.group));
byId("dispute-teacher").addEventListener("click", (event) => event.detail < 2 && settle(disputed.teacher));
byId("dispute-other").addEventListener("click", () => move([disputed.row]));

review.onState = async (now) => {
  showCheck(now);
  showDispute(now);
  showProgress(now, now.moved ? `${number(now.moved)} moved, ${number(now.followed)} followed` : "");
  if (now.version === data.version || fetching) return;
  fetching = true;
  try {
    refresh(await ask("changes"));
  } finally {
    fetching = false;
  }
};

const moveSelected = () => editing() && selected.size && move([...selected]);
byId("move").addEventListener("click", moveSelected);
byId("select-all").addEventListener("change", () => {
  const rows = selected.size ? [] : state.listed.filter(movable);
  selected.clear();
  for (const row of rows) selected.add(row);
  keepingPlace(showRows);
});
byId("own-level").addEventListener("click", () => go({ level: null }));
byId("cancel").addEventListener("click", () => dialog.close());
document.addEventListener("click", ({ target }) => {
  if (!target.dataset?.edit) return;
  const cluster = Number(target.closest("[data-card]")?.dataset.card ?? chosenCluster());
  EDITS[target.dataset.edit](cluster, data.names[cluster]);
});
onKeys({ m: moveSelected });

show();
