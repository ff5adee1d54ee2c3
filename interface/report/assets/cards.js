// A card for each cluster of the level that is shown.

const CARDS_AT_FIRST = 12;
const CHILDREN_AT_FIRST = 6;
const shareOf = (size) => `${((100 * size) / (data.total || 1)).toFixed(1)}%`;
const cardExtras = { of: () => null };

function groupLink(column, group, visit) {
  const button = element("button", { type: "button", class: "link group", click: () => visit(column, group) }, dot(column.colours[group]));
  button.append(element("bdi", {}, shorten(column.names[group], 100)));
  return button;
}

function cardRows(heading, rows, withConfidence) {
  const entries = rows.filter((row) => !data.images || pictures.sourceOf(row)).map((row) => {
    const content = data.images
      ? element("img", { src: pictures.sourceOf(row), alt: shorten(data.item[row], 100), title: data.item[row] })
      : element("span", { dir: "auto" }, shorten(data.item[row], 220));
    const confidence = withConfidence && element("span", { class: "muted" }, percent(data.confidence[row]));
    return element("li", {}, element("button", { type: "button", click: () => visitRow(row) }, content, confidence));
  });
  return entries.length ? [element("h4", {}, heading), element("ul", { class: data.images ? "sheet" : "examples" }, ...entries)] : [];
}

function cardChildren(level, group) {
  const finer = columns.groups[columns.groups.indexOf(level) + 1];
  const children = range(finer?.names.length ?? 0).filter((child) => finer.parents[child] === group);
  if (children.length < 2) return [];
  children.sort((first, second) => finer.sizes[second] - finer.sizes[first]);
  const entry = (child) => element("li", {}, groupLink(finer, child, visitCard), element("span", { class: "muted" }, number(finer.sizes[child])));
  const entries = children.slice(0, CHILDREN_AT_FIRST).map(entry);
  if (children.length > CHILDREN_AT_FIRST) {
    const showAll = () => {
      go({ ...noFilters(), level: levelKey(finer), [level.key]: group });
      scrollToCards();
    };
    entries.push(element("li", {}, link(`All ${number(children.length)}`, showAll)));
  }
  return [element("h4", {}, "Made of"), element("ul", { class: "children" }, ...entries)];
}

function card(level, { id, description, keywords, confidence, typical, doubtful, closest, label }, hits) {
  const [own, size] = [level === columns.own, level.sizes[id]];
  const broader = columns.groups[columns.groups.indexOf(level) - 1];
  const figures = [counted(size, data.noun), shareOf(size), own && confidence !== null && `mean confidence ${percent(confidence)}`];
  return element(
    "article",
    { class: "card panel", "data-card": id, style: `--colour:${level.colours[id]}` },
    element("h3", {}, dot(level.colours[id]), element("bdi", {}, shorten(level.names[id], 100)), own && element("span", { class: "muted id" }, `#${id}`)),
    element("p", { class: "muted" }, figures.filter(Boolean).join(" · ")),
    label && element("p", { class: "muted" }, `${percent(label[1])} have the true label `, element("b", {}, element("bdi", {}, label[0]))),
    level.parents[id] >= 0 && element("p", { class: "muted parent" }, "Part of", groupLink(broader, level.parents[id], visitCard)),
    description && element("p", { class: "description", dir: "auto" }, description),
    keywords.length && element("ul", { class: "keywords", "aria-label": "Keywords" }, ...keywords.map((keyword) => element("li", { dir: "auto" }, keyword))),
    ...cardChildren(level, id),
    ...cardRows("Typical", typical, own),
    ...cardRows("Doubtful", doubtful, own),
    element(
      "div",
      { class: "actions" },
      element("button", { type: "button", "data-cluster": id, click: () => visitGroup(level, id, hits !== null) }, hits === null ? `Show ${counted(size, data.noun)}` : `Show ${number(hits)} of ${number(size)}`),
      closest !== null && element("span", { class: "muted" }, "Closest:", groupLink(level, closest, visitCard)),
    ),
    own && cardExtras.of(id),
  );
}

/** Cards for the clusters that hold matching rows, those with most first. */
function showCards() {
  const level = shownLevel();
  const filtered = filtersInForce().length > 0;
  const [hits, listed] = [tally(level, state.matching), tally(level, everyRow)];
  const wanted = filtered ? level.cards.filter(({ id }) => hits[id]).sort((first, second) => hits[second.id] - hits[first.id]) : level.cards;
  const shown = state.allCards ? wanted : wanted.slice(0, CARDS_AT_FIRST);
  byId("cards").replaceChildren(...shown.map((each) => card(level, each, hits[each.id] < listed[each.id] ? hits[each.id] : null)));
  byId("all-cards").hidden = shown.length === wanted.length;
  byId("all-cards").textContent = `Show ${level.cards.length < level.names.length ? "the largest" : "all"} ${number(wanted.length)} clusters`;
  byId("card-filters").hidden = !filtered;
  showChips(byId("card-filters"), `${number(wanted.length)} of ${counted(level.names.length, "cluster")}`);
  // It counts every row, so it would mislead beside a filter.
  byId("sizes").hidden = filtered || level.cards.length < 2;
  showSizes();
}

function scrollToCards() {
  byId("clusters").scrollIntoView();
  byId("cards").querySelector("button")?.focus({ preventScroll: true });
}

function visitCard(column, group) {
  go({ ...noFilters(), level: levelKey(column), [column.key]: group });
  scrollToCards();
}
