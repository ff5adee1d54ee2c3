// Renaming, merging, splitting and removing, in the Groups view.

const tickedGroups = new Set();
const isAllowed = (action) => !sorting.refusals[action];

/** A tick box for one of a list's entries, which are kept in `ticked`. */
function tickBox(ticked, entry, label, changed) {
  const change = ({ target }) => {
    target.checked ? ticked.add(entry) : ticked.delete(entry);
    changed();
  };
  const box = element("input", { type: "checkbox", checked: ticked.has(entry) && "", "aria-label": `Select ${label}`, "aria-keyshortcuts": "Space", "data-focus": "box", change });
  return element("label", { class: "box" }, box);
}

const tool = (words, key, click, attributes = {}) => button(words, click, { class: "small", "aria-keyshortcuts": key, title: key && `${words} (${key})`, "data-focus": key ?? words, ...attributes });

/** The note under a level that cannot be edited. */
const readOnlyLevel = () => [element("span", { class: "muted" }, "This level is only for reading."), link(`Edit the ${GROUPS}`, () => go({ level: null, group: null }))];

let renaming = null;

function renameGroup(group, typed = group.name.split(sorting.nested ? " > " : "\n").at(-1), problem = "") {
  renaming = group;
  byId("rename-title").textContent = `Rename “${shorten(group.title, 80)}”`;
  byId("new-name").value = typed;
  byId("rename-note").textContent = problem || (sorting.nested ? "To move it under another parent, type its whole path, such as Cards > Lost." : "");
  byId("rename-note").classList.toggle("problem", Boolean(problem));
  byId("rename").showModal();
  byId("new-name").focus();
  byId("new-name").select();
}

byId("rename").addEventListener("submit", async (event) => {
  event.preventDefault();
  const [group, typed] = [renaming, byId("new-name").value];
  byId("rename").close();
  if ([group.name, group.shortTitle].includes(typed.trim())) return;
  const problem = await takeStep({ do: "rename", groups: [group.key], to: typed });
  if (!problem) return;
  // What was typed is never lost: it comes back in the dialog or, if another is open by now, in the message.
  const isFree = !document.querySelector("dialog[open]");
  showProblem(isFree ? "" : `Could not rename “${group.title}” to “${typed}”. ${problem.message}`);
  if (isFree) renameGroup(group, typed, problem.message);
});

async function mergeInto(group, chosen = []) {
  const others = groupsNear(centreOf(group)).filter((other) => !lineage(group).includes(other));
  const keys = await pickGroups({
    title: `Merge into “${shorten(group.title, 80)}”`,
    about: `Tick the ${GROUPS} that should join it. The most similar come first.`,
    groups: ranked(others, (other) => chosen.includes(other.key)),
    chosen,
    several: true,
    verb: "Merge",
  });
  if (keys) takeStep({ do: "merge", groups: keys, to: group.key });
}

/** Takes a step at once or, if `loss` says what it would discard, after asking. */
function takeStepUnless(loss, verb, subject, step) {
  if (!loss) return takeStep(step);
  byId("confirm-title").textContent = `${verb} ${subject}?`;
  byId("confirm-words").textContent = `${loss} You can undo this until you save.`;
  byId("confirmed").textContent = verb;
  byId("confirmed").onclick = () => {
    byId("confirm").close();
    takeStep(step);
  };
  byId("confirm").showModal();
}

function removeGroups(groups) {
  const answers = new Set(groups.flatMap((group) => sorting.own.rowsIn(group)).filter((row) => sorting.answered.has(row))).size;
  const checks = review.checks ? " Teach asks again about any that were random checks, and the accuracy needs those." : "";
  const subject = groups.length > 1 ? counted(groups.length, GROUP, GROUPS) : `“${shorten(groups[0].title, 80)}”`;
  takeStepUnless(answers && `This discards your ${counted(answers, "answer")} there.${checks}`, "Remove", subject, { do: "remove", groups: groups.map(({ key }) => key) });
}

/** A category has no halves for the model to find, so this shows the way that works. */
function splitGroup(group) {
  const loss = review.checks && `Your ${counted(review.checks, "random check")} tested the ${GROUPS} as they are now, so the accuracy will need new ones.`;
  if (isAllowed("split")) return takeStepUnless(loss, "Split", `“${shorten(group.title, 80)}”`, { do: "split", groups: [group.key] });
  visitGroup(group);
  showProblem(`To split this category, tick a few of its ${page.noun}s, press Change, and type a new name. Similar ones will follow.`, "hint");
}

function showGroupTools() {
  const groups = [...tickedGroups].map((id) => sorting.own.byId.get(id));
  // A parent takes in its children, and otherwise the largest keeps its name.
  const [largest, ...rest] = [...groups].sort((first, second) => bySize(first, second) || lineage(first).length - lineage(second).length);
  const clear = () => {
    tickedGroups.clear();
    showGroups();
  };
  const tools = [
    rest.length > 0 && tool(`Merge ${number(groups.length)}…`, undefined, () => mergeInto(largest, rest.map(({ key }) => key)), { class: "small primary", "data-focus": "merge" }),
    largest && tool(`Remove ${number(groups.length)}`, undefined, () => removeGroups(groups), { "data-focus": "remove" }),
    largest && link("Clear", clear),
  ];
  keepingFocus(byId("group-tools"), () => fill(byId("group-tools"), ...(shownLevel().isOwn ? tools : readOnlyLevel())));
}

Object.assign(editor, {
  groupBox: (group) => group.level.isOwn && isAllowed("merge") && tickBox(tickedGroups, group.id, group.title, showGroupTools),
  groupTools(group) {
    if (!group.level.isOwn) return [];
    const isSplitting = review.splitting?.includes(group.name);
    const cannotSplit = isSplitting || group.size < 2;
    return [
      isAllowed("rename") && tool("Rename", "R", () => group.name === NONE || renameGroup(group), { "aria-disabled": group.name === NONE && "true" }),
      isAllowed("merge") && tool("Merge", "M", () => mergeInto(group)),
      isAllowed("merge") && tool("Split", "S", () => cannotSplit || splitGroup(group), { "aria-disabled": cannotSplit && "true" }),
      isAllowed("remove") && tool("Remove", "Delete", () => removeGroups([group])),
    ];
  },
  /** Only what is shown stays ticked, so no step acts on a group out of sight. */
  groupsDrawn(shown) {
    for (const id of tickedGroups) if (!shown.some((group) => group.level.isOwn && group.id === id)) tickedGroups.delete(id);
    showGroupTools();
  },
});
