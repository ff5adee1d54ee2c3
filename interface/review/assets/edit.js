// Talks to the review's server, and works the bar and the picker that both kinds of review have.

const NONE = "(none)";
const token = new URLSearchParams(location.search).get("token");
const address = (path) => `/${path}?token=${encodeURIComponent(token)}`;
const enable = (button, enabled) => button.setAttribute("aria-disabled", !enabled);
const enabled = (button) => button.getAttribute("aria-disabled") !== "true";
const STOPPED = "The review has stopped, and takes no more answers. Those that it took are kept: run contrasort review again, and open the address that it prints.";

/** The server's state, which this page only shows. `onState` hears of each one. */
const review = { state: null, onState: () => {}, sending: false, saving: false, stopped: false, refusal: "", timer: 0 };

async function ask(path, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(address(path), options).catch(() => null);
  const reply = await response?.json().catch(() => null);
  review.stopped = !reply || response.status === 403;
  if (review.stopped || !response.ok) throw new Error(review.stopped ? "" : reply.error);
  return reply;
}

async function receive(state) {
  if (state.tick < (review.state?.tick ?? 0)) return;
  review.state = state;
  await review.onState(state);
}

/** Sends one change, and says whether it was taken. A second one meanwhile was made blind, and is dropped. */
async function send(path, body = {}) {
  if (review.sending) return false;
  Object.assign(review, { sending: true, saving: path === "save", refusal: "" });
  showBar();
  let state = null;
  try {
    state = await ask(path, body);
  } catch (error) {
    review.refusal = error.message;
  }
  review.sending = review.saving = false;
  if (state) receive(state).catch(() => {});
  showBar();
  watch(state ? 100 : 0);
  return Boolean(state);
}

/** Keeps up with the learning, and with other tabs. */
function watch(delay) {
  clearTimeout(review.timer);
  review.timer = setTimeout(async () => {
    if (!document.hidden || !review.state) await ask("state").then(receive).catch(() => {});
    showBar();
    watch(review.state?.learning && !review.stopped ? 150 : 1500);
  }, delay);
}

function write(node, text) {
  if (node.textContent !== text) node.textContent = text; // Or a screen reader would say it again.
}

function showBar() {
  const { state, stopped } = review;
  const problem = stopped ? STOPPED : review.refusal || state?.problem || "";
  byId("problem").hidden = !problem;
  write(byId("problem"), problem);
  if (!state) return;
  const saving = review.saving || state.saving;
  document.body.classList.toggle("halted", stopped || saving);
  document.body.classList.toggle("learning", !stopped && (saving || state.learning));
  write(byId("news"), saving ? "Saving the model, the sheet and the report…" : state.news);
  byId("news").title = state.news;
  enable(byId("undo"), state.undo && !saving && !stopped);
  byId("undo").title = state.undo ? `Undo: ${state.undo.words}` : "";
  enable(byId("save"), state.unsaved && !saving && !stopped);
  write(byId("save"), state.unsaved || !state.saves ? "Save" : "Saved");
}

function showProgress({ answers, saves }, rest) {
  const first = answers || !saves ? counted(answers, saves ? "new answer" : "answer") : "All saved";
  byId("progress").replaceChildren(element("b", {}, first), element("span", { class: "muted" }, rest));
}

/** Runs `actions[key]`, unless the key was meant for a field or the browser. */
function onKeys(actions) {
  document.addEventListener("keydown", (event) => {
    const key = `${event.ctrlKey || event.metaKey ? "Control+" : ""}${event.key?.toLowerCase()}`;
    const typing = key !== "Control+s" && event.target.closest?.("input[type=search], select, dialog[open]");
    const action = actions[key];
    if (!action || typing || event.altKey) return;
    event.preventDefault();
    if (!event.repeat) action(); // A key that is held down must not answer row after row.
  });
}

/**
 * A field over a list of options, for the keyboard, a mouse or a finger.
 *
 * `options(typed, terms)` gives them, each as { content, pick }. `leave()` hears of Escape.
 */
class Picker {
  static SHOWN = 200;

  constructor(root, leave) {
    [this.input, this.list] = root.children;
    this.options = () => [];
    this.input.addEventListener("input", () => this.show());
    this.input.addEventListener("keydown", (event) => {
      const actions = {
        ArrowDown: () => this.point(this.active + 1),
        ArrowUp: () => this.point(this.active - 1),
        Enter: () => !event.repeat && this.shown[this.active]?.pick(),
        Escape: leave,
      };
      if (!actions[event.key] || event.isComposing) return;
      event.preventDefault();
      actions[event.key]();
    });
  }

  reset(typed = "") {
    this.input.value = typed;
    this.show();
  }

  show() {
    const typed = this.input.value.trim().replace(/\s+/g, " ");
    const all = this.options(typed, searchTerms(this.input));
    // What is new comes last, and must not be cut off.
    this.shown = all.filter((option, index) => index < Picker.SHOWN || option.fresh);
    const items = this.shown.map(({ content, pick, fresh }, index) =>
      element("li", { id: `option-${index}`, role: "option", class: fresh ? "fresh" : false, click: (event) => event.detail < 2 && pick() }, ...content),
    );
    const left = all.length - items.length;
    const note = left ? `Type to find the other ${number(left)}.` : !items.length && typed && "Nothing matches.";
    this.list.replaceChildren(...items, ...(note ? [element("li", { role: "presentation", class: "muted" }, note)] : []));
    this.list.scrollTop = 0;
    this.point(typed ? 0 : null);
  }

  point(index) {
    this.list.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
    this.active = index === null || !this.shown.length ? -1 : clamp(index, 0, this.shown.length - 1);
    const item = this.list.children[this.active];
    this.input.setAttribute("aria-activedescendant", item?.id ?? "");
    if (!item) return;
    item.setAttribute("aria-selected", true);
    this.list.scrollTop = clamp(this.list.scrollTop, item.offsetTop + item.offsetHeight - this.list.clientHeight, item.offsetTop);
  }
}

const undo = () => enabled(byId("undo")) && send("undo", { id: review.state.undo.id });
const save = () => enabled(byId("save")) && send("save");
byId("undo").addEventListener("click", undo);
byId("save").addEventListener("click", save);
onKeys({ u: undo, "Control+z": undo, "Control+s": save });
document.addEventListener("visibilitychange", () => watch(0));
watch(0);
