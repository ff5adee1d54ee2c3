// The bar above every view: what the last step did, and Undo, Redo and Save.

let [isSaving, isUndoing] = [false, false];

const READING_MS = 6000;
let shownProblem = {};

/** A step that succeeds clears an earlier step's problem, once there has been time to read it. Only a Save clears a Save's. */
function dismissProblemOf(route) {
  const { kind, time } = shownProblem;
  if (kind === "save" ? route === "save" : kind === "hint" || performance.now() - time > READING_MS) showProblem("");
}

/** `kind` is the route that failed, or "hint". */
function showProblem(words, kind = "") {
  shownProblem = { kind, time: performance.now() };
  if (kind === "save") words = `Not saved. ${words}`;
  Object.assign(byId("problem"), { hidden: !words, className: kind === "hint" ? kind : "" });
  byId("problem").firstElementChild.textContent = words;
}

function showStatus() {
  const saving = isSaving || review.saving;
  const queued = unsent - isSaving > 0 ? `Keep this tab open: ${counted(unsent - isSaving, "step is", "steps are")} waiting for the Save to end.` : "";
  const news = saving ? queued || "Saving. This may take minutes if it fine-tunes the model." : review.news || "Each step is kept at once, and can be undone until you save.";
  if (byId("news").textContent !== news) Object.assign(byId("news"), { textContent: news, title: news });
  byId("status-bar").classList.toggle("busy", Boolean(saving || unsent || review.learning));
  byId("overview").classList.toggle("stale", Boolean(review.learning));
  const moved = saving || sorting.version < review.version ? 0 : sorting.moved.size;
  Object.assign(byId("show-moved"), { hidden: !moved, textContent: `Show ${number(moved)} moved` });
  byId("unsaved").textContent = review.learning ? "Learning…" : review.steps ? counted(review.steps, "unsaved step") : review.unsaved ? "Not saved yet" : "All saved";
  for (const verb of ["undo", "redo"]) {
    byId(verb).setAttribute("aria-disabled", !review[verb]);
    byId(verb).title = review[verb] ? `${capitalised(verb)}: ${review[verb].words}` : `Nothing to ${verb}`;
  }
  byId("save").setAttribute("aria-disabled", Boolean(saving) || !(review.unsaved || unsent));
}

/** The step is looked up when the request's turn comes, since the steps queued before it change which one is last. */
async function undoOrRedo(verb) {
  [lastStep, isUndoing] = [{}, true];
  await send(verb, () => review[verb] && { id: review[verb].id });
  isUndoing = unsent > 0;
}

async function save() {
  const form = document.querySelector("dialog[open] form");
  form?.requestSubmit(); // A name that is still being typed is saved too.
  if (isSaving || form?.closest("dialog").open) return;
  if (form) byId("save").focus(); // An Enter that was meant for the name must not open it again.
  isSaving = true;
  await send("save", () => review.unsaved && {});
  isSaving = false;
  showStatus();
}

for (const verb of ["undo", "redo"]) byId(verb).addEventListener("click", () => undoOrRedo(verb));
byId("save").addEventListener("click", save);
byId("show-moved").addEventListener("click", () => visitRows({ moved: 1 }));
byId("problem").lastElementChild.addEventListener("click", () => showProblem(""));

document.addEventListener("keydown", (event) => {
  const key = `${event.ctrlKey || event.metaKey ? "ctrl+" : ""}${event.shiftKey ? "shift+" : ""}${event.key.toLowerCase()}`;
  const verb = { "ctrl+z": "undo", u: "undo", "ctrl+shift+z": "redo", "ctrl+y": "redo", "shift+u": "redo" }[key];
  if (key !== "ctrl+s" && (!verb || event.altKey || isTyping(event) || document.querySelector("dialog[open]:not(#row-view)"))) return;
  event.preventDefault();
  if (!event.repeat) verb ? undoOrRedo(verb) : save();
});
