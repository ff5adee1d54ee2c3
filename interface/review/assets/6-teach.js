// The Teach view: one row at a time.

const CHOICES = 5;
const SAME_KEY_MS = 350; // A key that comes again sooner is a slip, and was meant for the same row.

/**
 * The row that this tab is asking about, with its `choices` as [key, chance], and the `version` that it came at.
 *
 * It changes only after this tab's own steps. Neither learning nor another tab moves it under the reader's finger.
 */
let question = null;
/** The rows whose answers are on their way to the server. */
const answering = new Set();
let lastKey = {};
let wantsSeveral = null;
const tickedChoices = new Set();

const isSeveral = () => sorting.several && (wantsSeveral ?? sorting.own.labels.some((label) => label.length > 1));
const offeredGroups = () => question.choices.map(([key]) => sorting.own.byId.get(String(key))).filter(Boolean);

/** The model's likeliest groups, any teacher's, and then the nearest, for a row that the model has not yet ranked. */
function withChoices({ row, check, choices }) {
  const { own, replies } = sorting;
  const chances = new Map(choices);
  const [ranks, theirs] = [choices.map(([key]) => own.byId.get(String(key))), check ? [] : (replies.get(row) ?? []).map((name) => own.byName.get(name))];
  const likeliest = ranks.length ? ranks : own.groupsOf(row);
  const groups = [likeliest[0], ...theirs, ...likeliest, ...(ranks.length < CHOICES ? groupsNear(codeOf(row)).filter(({ children }) => !children.length) : [])];
  const offered = [...new Set(groups)].filter((group) => group && group.name !== NONE).slice(0, CHOICES);
  return { row, check, choices: offered.map(({ key }) => [key, chances.get(key)]), version: review.version };
}

function ask(next) {
  if (next && next.row === question?.row) return;
  question = next ? withChoices(next) : null;
  tickedChoices.clear();
  showQuestion();
}

/** The server's next question. Its list may be from before this tab's latest answers, or its latest mode. */
const nextQuestion = () => isAllowed("answer") && (view.mode ?? review.mode) === review.mode && review.questions.find(({ row }) => !answering.has(row));

/** The next row shows at once. If the answer then fails, its row comes back, unless another tab has overtaken it. */
async function answerQuestion(label) {
  if (!question) return;
  const asked = question;
  const { row, check, version } = asked;
  answering.add(row);
  const taken = takeStep({ do: label ? "answer" : "skip", rows: [row], labels: label ? [label] : undefined, asked: check ? "check" : "chosen", seen: version });
  ask(nextQuestion());
  const problem = await taken;
  answering.delete(row);
  if (problem) ask(problem.isOutOfStep ? nextQuestion() : asked);
}

function choose(group) {
  if (!isSeveral()) return answerQuestion([group.key]);
  if (!tickedChoices.delete(group.key)) tickedChoices.add(group.key);
  showChoices();
}

async function chooseAnother() {
  const asked = question;
  const label = await pickLabel([asked.row], { first: offeredGroups(), chosen: [...tickedChoices], several: isSeveral() });
  if (label && question?.row === asked.row) answerQuestion(label);
  byId("question").focus({ preventScroll: true });
}

function showChoices() {
  const reply = question.check ? [] : (sorting.replies.get(question.row) ?? []);
  const line = (group, at) => {
    const [, chance] = question.choices.find(([key]) => key === group.key);
    const attributes = { "aria-keyshortcuts": String(at + 1), "aria-pressed": isSeveral() && String(tickedChoices.has(group.key)), style: `--chance:${chance ?? 0}`, "data-focus": String(at) };
    const parts = [groupChip(group), sampleOf(group, question.row), reply.includes(group.name) && element("span", { class: "badge" }, "Teacher"), chance !== undefined && element("span", { class: "sure" }, chance < 0.005 ? "<1%" : percent(chance))];
    return element("li", {}, filledNode(button(element("kbd", {}, String(at + 1)), () => choose(group), attributes), {}, ...parts));
  };
  keepingFocus(byId("choices"), () => fill(byId("choices"), ...offeredGroups().map(line)));
  byId("several-label").hidden = !sorting.several;
  byId("several").checked = isSeveral();
  byId("answer-several").hidden = !isSeveral();
  byId("answer-several").setAttribute("aria-disabled", !tickedChoices.size);
  fill(byId("answer-several"), `Answer with ${tickedChoices.size || "…"}`, element("kbd", {}, "Enter"));
}

function showQuestion() {
  byId("asking").hidden = !question;
  byId("asking").classList.toggle("of-photo", page.images);
  byId("no-question").hidden = Boolean(question);
  const isComing = review.busy || review.version < 0 || answering.size > 0;
  byId("no-question").textContent = sorting.refusals.answer ?? (isComing ? `Choosing the next ${page.noun}…` : `There is nothing left to ask. Press Save to put your answers into the results.`);
  fill(byId("question-place"), question?.check && element("span", { class: "badge new" }, "Random check"), question && rowTitle(question.row));
  if (!question) return;
  fill(byId("question-item"), largeItem(question.row));
  showChoices();
}

function showProgress() {
  const { checks = 0, goal, estimate = {}, mode } = review;
  for (const choice of document.querySelectorAll("[data-mode]")) choice.setAttribute("aria-pressed", choice.dataset.mode === (view.mode ?? mode));
  const figure = (value, words) => element("div", {}, element("b", {}, value), element("span", { class: "muted" }, words));
  const accuracy = estimate.accuracy ?? null;
  const purpose =
    mode === "checks"
      ? `These ${page.noun}s are drawn at random. Answer each one, right or wrong: they measure the accuracy, and correct the shares.`
      : `The model asks about the ${page.noun}s that it would learn most from. Every fifth is a random check.`;
  const [left, asked] = goal || [];
  const isDone = left <= 0;
  fill(
    byId("progress"),
    element(
      "div",
      { class: "progress-figures" },
      figure(number(sorting.answered.size), sorting.answered.size === 1 ? "answer" : "answers"),
      figure(number(checks), checks === 1 ? "random check" : "random checks"),
      figure(accuracy === null ? "–" : percent(accuracy), "accuracy"),
    ),
    accuracy !== null && element("p", { class: "footnote" }, `90% interval: ${percent(estimate.low)} to ${percent(estimate.high)}. More checks narrow it.`),
    accuracy === null && estimate.needed > 0 && element("p", { class: "footnote" }, `The accuracy shows after ${counted(estimate.needed, estimate.needed < 10 ? "more check" : "check")}.`),
    left > 0 && element("p", {}, element("b", {}, `${number(left)} to go`), `, of the ${number(asked)} that you asked for.`),
    element("p", { class: isDone ? "done" : "lead" }, isDone ? "The checks that you asked for are done. Press Save, or go on." : purpose),
  );
}

function showRecent() {
  const rows = (review.recent ?? []).filter((row) => sorting.answered.has(row));
  const line = (row) =>
    element(
      "li",
      { "data-item": String(row) },
      page.images ? picture(row) : element("p", { dir: "auto" }, shorten(page.item[row], 140)),
      element("div", { class: "status" }, ...sorting.own.groupsOf(row).map(groupChip)),
      link("Change", () => changeRows([row]), { "aria-label": `Change ${rowTitle(row).toLowerCase()}`, "data-focus": "change" }),
    );
  keepingFocus(byId("recent"), () => fill(byId("recent"), ...rows.map(line)));
  byId("recent-card").hidden = !sorting.answered.size;
  byId("all-answers").textContent = `See all ${number(sorting.answered.size)}`;
}

reviewListeners.push((isReply) => {
  if (shownView() !== "teach") return;
  if (!question || (isReply && isUndoing && !unsent)) ask(nextQuestion());
  showProgress();
});

views.teach = {
  enter() {
    question = null;
    showQuestion();
    views.teach.refresh();
    if (review.version >= 0) poll();
    if (!document.activeElement.matches("[role=tab]:focus-visible")) byId("question").focus({ preventScroll: true });
  },
  refresh() {
    if (question) showChoices();
    showProgress();
    showRecent();
  },
};

for (const choice of document.querySelectorAll("[data-mode]")) choice.addEventListener("click", () => go({ mode: choice.dataset.mode }, { replace: true }));
byId("another").addEventListener("click", chooseAnother);
byId("none").addEventListener("click", () => answerQuestion([NONE]));
byId("skip").addEventListener("click", () => answerQuestion(null));
byId("answer-several").addEventListener("click", () => tickedChoices.size && answerQuestion([...tickedChoices]));
byId("all-answers").addEventListener("click", () => visitRows({ who: 0 }));
byId("several").addEventListener("change", ({ target }) => {
  wantsSeveral = target.checked;
  tickedChoices.clear();
  showChoices();
});

document.addEventListener("keydown", (event) => {
  if (shownView() !== "teach" || !question || hasModifier(event) || isTyping(event) || document.querySelector("dialog[open]")) return;
  // On some keyboards a digit needs Shift, so the key's place counts too.
  const key = /^Digit\d$/.test(event.code) && !"/+".includes(event.key) ? event.code.at(-1) : event.key.toUpperCase();
  const isOnControl = event.target.matches("button") && !event.target.closest("#choices");
  const control =
    { "+": sorting.several && byId("several"), ENTER: isSeveral() && !isOnControl && byId("answer-several") }[key] ||
    [...byId("question").querySelectorAll("[aria-keyshortcuts]")].find((each) => each.getAttribute("aria-keyshortcuts") === key);
  const isOnChoice = ["ENTER", " "].includes(key) && event.target.closest("#answering button");
  if (!control && !isOnChoice) return;
  const isSlip = event.repeat || (key === lastKey.key && event.timeStamp - lastKey.time < SAME_KEY_MS);
  if (control || isSlip) event.preventDefault();
  if (isSlip) return;
  lastKey = { key, time: event.timeStamp };
  if (control) control.click();
});

// `review --check N` opens here.
if (data.sorting.opensAtChecks && !location.hash) history.replaceState(null, "", "#view=teach");
