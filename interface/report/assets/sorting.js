// The groups, and which rows are in them. `page` is from `layout.py`, and `sorting` from `sorting.py`.
// In the scripts, a row is its place among the listed rows. `page.row` gives its place in the input.

const { page } = data;
const [GROUP, GROUPS] = page.groupNouns;
const NONE = "(none)";
const everyRow = range(page.item.length);

// Of middling lightness, so that each shows on the light and on the dark page.
const PALETTE = ["#3d7dd8", "#e8833a", "#2fa37c", "#d9526b", "#8f6ad6", "#d1a917", "#2aaec4", "#d873b8", "#7fa833", "#a9714b", "#5d63b8", "#6f8fa3", "#b8442c", "#2d7f83", "#a44a94", "#8a8a3c"];
const GREY = "#98a0a6";

/** Once the palette runs out, it comes again lighter, and then darker. */
function colourOf(number) {
  const [towards, share] = [[0, 0], [255, 0.35], [0, 0.25]][Math.floor(number / PALETTE.length) % 3];
  const channels = PALETTE[number % PALETTE.length].match(/\w\w/g).map((hex) => Math.round(parseInt(hex, 16) * (1 - share) + towards * share));
  return `rgb(${channels})`;
}

const writtenName = (name, nested = sorting.nested) => (name === NONE ? "None of these" : nested ? name.replaceAll(" > ", " › ") : name);

/** One way of grouping the rows: the model's own, or a broader or finer one. */
class Level {
  constructor({ title, groups, labels, codes }, { isOwn = false, nested = false } = {}) {
    Object.assign(this, { title, codes, isOwn, key: isOwn ? "" : title.toLowerCase() });
    // Other levels are made anew after each step, so only its name identifies one of their groups.
    this.groups = groups.map((group, index) => ({
      ...group,
      level: this,
      id: isOwn ? String(group.key) : group.name,
      title: writtenName(group.name, nested),
      shortTitle: writtenName(nested ? group.name.split(" > ").at(-1) : group.name, false),
      colour: group.name === NONE ? GREY : colourOf(group.key ?? index),
      children: [],
    }));
    for (const group of this.groups) (group.parent = this.groups[group.parent] ?? null)?.children.push(group);
    this.labels = (labels ?? groups.map((_, index) => [index])).map((label) => label.map((index) => this.groups[index]));
    this.byId = new Map(this.groups.map((group) => [group.id, group]));
    this.byName = new Map(this.groups.map((group) => [group.name, group]));
  }

  groupsOf(row) {
    return this.labels[this.codes[row]] ?? [];
  }

  /** A row is in its groups' parents too. */
  rowsIn(group) {
    if (!this.members) {
      this.members = new Map(this.groups.map((each) => [each, []]));
      const lists = this.labels.map((label) => [...new Set(label.flatMap(lineage))].map((each) => this.members.get(each)));
      for (const row of everyRow) for (const list of lists[this.codes[row]] ?? []) list.push(row);
    }
    return this.members.get(group);
  }

  /** Each group before its children. */
  inTreeOrder(compare = bySize) {
    const below = (groups) => [...groups].sort(compare).flatMap((group) => [group, ...below(group.children)]);
    return below(this.groups.filter((group) => !group.parent));
  }
}

const lineage = (group) => (group ? [group, ...lineage(group.parent)] : []);
const bySize = (first, second) => second.size - first.size;

/** What a group is made of: a category's children, or a broad group's clusters. The largest come first. */
function partsOf(group) {
  const { levels, own } = sorting;
  if (levels.indexOf(group.level) >= levels.indexOf(own)) return [...group.children].sort(bySize);
  return [...new Set(group.level.rowsIn(group).flatMap((row) => own.groupsOf(row)))].sort(bySize);
}

function readSorting(json) {
  const own = new Level({ ...json, title: capitalised(GROUPS) }, { isOwn: true, nested: json.nested });
  const [broader, finer] = [json.broader, json.finer].map((levels) => levels.map((level) => new Level(level)));
  const [replies, doubts, moved] = [json.replies, json.doubts, json.moved].map((pairs) => new Map(pairs));
  return { ...json, own, levels: [...broader, own, ...finer], answered: new Set(json.answered), replies, doubts, moved };
}
let sorting = readSorting(data.sorting);

const shownLevel = () => sorting.levels.find(({ key }) => key === view.level) ?? sorting.own;
const rowTitle = (row) => `${capitalised(page.noun)} ${number(page.row[row] + 1)}`;
const labelWords = (names) => names.map((name) => writtenName(name)).join(" | ");
const sameLabel = (names, groups) => names.length === groups.length && groups.every(({ name }) => names.includes(name));
const pictures = new Map(page.pictures);
const imageOf = (row, size = "small") => editor.imageOf(row, size) ?? pictures.get(row);

function groupChip(group) {
  return element("span", { class: "group-chip" }, dot(group.colour), element("bdi", {}, group.title));
}
