// The Groups view: a line for each group, with its size and its typical rows.

const GROUPS_AT_A_TIME = 60;
const LARGE_TREE = 100;
const groupControls = [bindControl("find", "find"), bindControl("sort", "sort")];
const markCurrentGroup = keyboardList(byId("group-list"));

/** The groups to list, and whether they are in the order of their tree. */
function listedGroups() {
  const [level, terms] = [shownLevel(), searchTerms(view.find)];
  const compare = view.sort === "name" ? (first, second) => first.title.localeCompare(second.title, undefined, { numeric: true }) : bySize;
  let groups = level.inTreeOrder((first, second) => (second.isNew ?? 0) - (first.isNew ?? 0) || compare(first, second));
  const byScore = view.sort === "f1" && groups.some(({ f1 }) => f1);
  if (byScore) groups = ranked(groups.filter(({ f1 }) => f1), ({ f1 }) => -f1[0]);
  const matches = searcher((at) => [groups[at].title, ...(groups[at].keywords ?? [])].join(" "));
  return { groups: groups.filter((_, at) => matches(at, terms)), isTree: !byScore && !terms.length };
}

/** The parents that the reader has folded or unfolded. A large tree starts folded, or only one branch would show. */
const toggledParents = new Set();
const isFolded = (group) => group.level.groups.length > LARGE_TREE !== toggledParents.has(group.id);

function foldButton(group) {
  const toggle = () => {
    if (!toggledParents.delete(group.id)) toggledParents.add(group.id);
    showGroups();
  };
  return button("›", toggle, { class: "quiet small fold-branch", "aria-expanded": String(!isFolded(group)), "aria-label": `The ${GROUPS} under ${group.title}`, "data-focus": "fold" });
}

function groupFacts(group) {
  const answers = group.level.isOwn ? group.level.rowsIn(group).filter((row) => sorting.answered.has(row)).length : 0;
  const direct = group.children.length && group.level.rowsIn(group).filter((row) => group.level.groupsOf(row).includes(group)).length;
  const [score, low, high] = group.f1 ?? [];
  return [
    counted(group.size, page.noun),
    direct && `${number(direct)} in no subcategory`,
    answers ? `${number(answers)} answered` : !sorting.answered.size && group.training && counted(group.training, "training row"),
    group.f1 && `F1 ${percent(score)} (${Math.round(100 * low)} to ${Math.round(100 * high)})`,
    commonestTruth(group),
  ].filter(Boolean);
}

function commonestTruth(group) {
  const rows = page.truth ? group.level.rowsIn(group).filter((row) => page.truth.codes[row] >= 0) : [];
  if (!rows.length) return null;
  const counts = tally(page.truth, rows);
  const [best] = ranked(range(counts.length), (code) => counts[code]);
  return `${percent(counts[best] / rows.length)} labelled ${page.truth.names[best]}`;
}

function examples(group) {
  const rows = typicalRows(group, page.images ? 8 : 3);
  const example = (row) => button(page.images ? picture(row) : shorten(page.item[row], 300), () => openRow(row, rows), { dir: "auto", "aria-label": page.images && page.item[row], "data-focus": `row ${row}` });
  return element("div", { class: page.images ? "examples photos" : "examples" }, ...rows.map(example), !group.size && element("p", { class: "muted" }, `No ${page.noun} is here yet.`));
}

function groupLine(group, isTree, largest) {
  const isHeading = isTree && group.children.length > 0;
  const name = button(element("bdi", {}, isTree ? group.shortTitle : group.title), () => visitGroup(group), { class: "name", "aria-keyshortcuts": "Enter", "data-focus": "name" });
  const parts = group.level.isOwn ? [] : partsOf(group);
  const words = group.description || (group.keywords ?? []).filter((word) => !fold(group.name).includes(fold(word))).slice(0, 6).join(", ");
  return element(
    "li",
    { "data-item": group.id, class: isHeading && "heading", style: `--depth:${isTree ? lineage(group).length - 1 : 0};--colour:${group.colour}` },
    editor.groupBox(group),
    element(
      "div",
      { class: "about" },
      element("h3", {}, isHeading && foldButton(group), dot(group.colour), name, group.isNew && element("span", { class: "badge new" }, "New")),
      element("p", { class: "facts-line" }, groupFacts(group).join(" · ")),
      !isHeading && element("i", { class: "meter", style: `--share:${group.size / largest}` }),
      words && element("p", { class: "keywords", dir: "auto" }, words),
      parts.length > 1 && element("p", { class: "keywords parts" }, "Holds ", ...parts.flatMap((part, at) => [at > 0 && ", ", link(part.title, () => visitGroup(part))])),
    ),
    !isHeading && examples(group),
    element("div", { class: "actions" }, ...editor.groupTools(group)),
  );
}

function showGroups() {
  const [level, { groups: found, isTree }] = [shownLevel(), listedGroups()];
  const groups = found.filter((group) => !isTree || !lineage(group.parent).some(isFolded));
  const shown = groups.slice(0, (place.groups ??= GROUPS_AT_A_TIME));
  const ends = level.groups.filter(({ children }) => !children.length);
  const largest = ends.reduce((most, { size }) => Math.max(most, size), 1);
  byId("sort").querySelector("[value=f1]").hidden = !level.groups.some(({ f1 }) => f1);
  for (const set of groupControls) set();
  keepingFocus(byId("group-list"), () => fill(byId("group-list"), ...shown.map((group) => groupLine(group, isTree, largest))));
  markCurrentGroup();
  const all = level.isOwn ? counted(ends.filter(({ name }) => name !== NONE).length, GROUP, GROUPS) : counted(ends.length, `${level.key} group`);
  const parents = ends.length < level.groups.length ? `, under ${counted(level.groups.length - ends.length, "parent")}` : "";
  byId("group-count").textContent = isTree ? all + parents : groups.length ? `${number(groups.length)} found` : "Nothing matches";
  Object.assign(byId("more-groups"), { hidden: shown.length === groups.length, textContent: `Show more (${number(groups.length - shown.length)} left)` });
  editor.groupsDrawn(shown);
}

views.groups = { enter: showGroups, refresh: showGroups };

byId("more-groups").addEventListener("click", () => {
  place.groups += GROUPS_AT_A_TIME;
  showGroups();
  recordPlaceSoon();
});
