// Asks for one row's category at a time, above the report on a taxonomy.

const several = byId("several");
const picker = new Picker(byId("picker"), () => {
  picker.reset();
  byId("question").focus({ preventScroll: true });
});
const keyOf = (path) => fold(path.join(" > "));
const lesson = { question: null, categories: [], added: null, chosen: new Map() };

function pathParts(path, terms = []) {
  const named = (name) => element("bdi", {}, ...highlighted(name, terms));
  return element("span", { class: "path" }, ...path.slice(0, -1).map((name) => element("span", { class: "muted" }, named(name), " › ")), named(path.at(-1)));
}

async function reply(request) {
  const searching = byId("picker").contains(document.activeElement) || picker.input.value;
  if (!lesson.question || !(await send("answer", { rows: [lesson.question.row], ...request })) || !searching) return;
  byId("question").focus({ preventScroll: true });
  byId("question").scrollIntoView({ block: "nearest" });
}

const label = (paths) => reply({ do: "label", paths });
const none = () => label([[NONE]]);
const skip = () => reply({ do: "skip" });

function pickCategory(path) {
  if (!several?.checked || keyOf(path) === NONE) return label([path]);
  if (!lesson.chosen.delete(keyOf(path))) lesson.chosen.set(keyOf(path), path);
  picker.reset();
  showChoices();
  byId("confirm").focus({ preventScroll: true });
}

/** The likeliest categories, then any others that have been ticked. */
function choices() {
  const likeliest = lesson.question?.likeliest ?? [];
  const others = [...lesson.chosen].filter(([key]) => !likeliest.some(({ path }) => keyOf(path) === key));
  return [...likeliest, ...others.map(([, path]) => ({ path }))];
}

function showChoices() {
  const focused = byId("likeliest").contains(document.activeElement);
  const buttons = choices().map(({ path, chance }, index) =>
    element(
      "button",
      {
        type: "button",
        style: `--share:${100 * (chance ?? 0)}%`,
        title: data.descriptions[path.join(" > ")] ?? false,
        "aria-pressed": Boolean(several?.checked) && String(lesson.chosen.has(keyOf(path))),
        // The second half of a double click would answer the next row, unread.
        click: (event) => event.detail < 2 && pickCategory(path),
      },
      element("kbd", {}, index < 9 ? String(index + 1) : "·"),
      pathParts(path),
      chance !== undefined && element("span", { class: "muted" }, percent(chance)),
    ),
  );
  byId("likeliest").replaceChildren(...buttons.map((button) => element("li", {}, button)));
  if (focused) byId("question").focus({ preventScroll: true });
  if (!several) return;
  byId("confirm").hidden = !several.checked;
  byId("confirm").textContent = `Take ${lesson.chosen.size}`;
  enable(byId("confirm"), lesson.chosen.size);
}

picker.options = (typed, terms) => {
  const path = typed.split(/[>›]/).map((name) => name.trim()).filter(Boolean);
  const words = terms.flatMap((term) => term.split(/[>›"]/)).filter(Boolean);
  const wanted = keyOf(path);
  const rank = ({ key, name }) => (key === wanted || name === wanted ? 0 : words.every((word) => name.includes(word)) ? 1 : 2);
  const found = lesson.categories.filter(({ key }) => words.every((word) => key.includes(word)));
  if (words.length) found.sort((first, second) => rank(first) - rank(second));
  const option = (category, content, fresh) => ({ content, fresh, pick: () => pickCategory(category) });
  // A bare name may go beside any of the likeliest categories, or at the top.
  const parents = path.length === 1 ? choices().slice(0, 3).map((choice) => choice.path.slice(0, -1)) : [];
  const proposals = new Map([...parents, []].map((parent) => [keyOf([...parent, ...path]), [...parent, ...path]]));
  for (const { key } of lesson.categories) proposals.delete(key);
  return [
    ...found.map((category) => option(category.path, [pathParts(category.path, words)], false)),
    ...(path.length ? [...proposals.values()].map((fresh) => option(fresh, [element("b", {}, "New"), pathParts(fresh)], true)) : []),
  ];
};

review.onState = (now) => {
  if (now.saves !== data.saves) return location.reload();
  showProgress(now, `${number(now.labelled)} of ${number(now.rows)} labelled`);
  write(byId("new-checks"), now.checks ? `Save to count ${counted(now.checks, "new check")}.` : "");
  const { question } = now;
  if (lesson.added !== JSON.stringify(now.added)) {
    lesson.added = JSON.stringify(now.added);
    lesson.categories = [...data.categories, ...now.added].map((path) => ({ path, key: keyOf(path), name: fold(path.at(-1)) }));
    lesson.categories.sort((first, second) => first.key.localeCompare(second.key));
    picker.show();
  }
  byId("question").classList.toggle("finished", !question);
  write(byId("asking"), question ? "Where does this belong?" : now.learning ? "Choosing the next rows…" : "No row is left to ask about");
  write(byId("place"), question ? `${question.check ? "Random check · " : ""}Row ${number(question.row + 1)}${question.teacher ? ` · The teacher says ${question.teacher}` : ""}` : "");
  write(byId("text"), question?.text ?? (now.learning || !now.unsaved ? "" : "Press Save to put your answers into the model and the sheet."));
  // While a row is on show its choices hold still, so that a key means what it meant a moment ago.
  if (question?.row === lesson.question?.row) return;
  lesson.question = question;
  lesson.chosen.clear();
  byId("text").scrollTop = 0;
  picker.reset();
  showChoices();
};

byId("none").addEventListener("click", (event) => event.detail < 2 && none());
byId("skip").addEventListener("click", skip);
several?.addEventListener("change", () => {
  lesson.chosen.clear();
  showChoices();
});
byId("confirm")?.addEventListener("click", () => lesson.chosen.size && label([...lesson.chosen.values()]));

/** A key does nothing while the question is out of sight. */
const inSight = (action) => () => {
  const { top, bottom } = byId("text").getBoundingClientRect();
  return bottom > 0 && top < innerHeight ? action() : byId("question").scrollIntoView({ block: "nearest" });
};
onKeys({
  ...Object.fromEntries(range(9).map((index) => [index + 1, inSight(() => choices()[index] && pickCategory(choices()[index].path))])),
  n: inSight(none),
  s: inSight(skip),
  "/": () => picker.input.focus(),
  ...(several && { "+": () => several.click() }),
});
