// Talks to the review's server. Steps are sent one at a time, in order, so none is refused for coming too soon.

const TAB = crypto.getRandomValues(new Uint32Array(2)).join("-");
const TOKEN = new URLSearchParams(location.search).get("token");
const routeUrl = (route, query = {}) => `${route}?${new URLSearchParams({ token: TOKEN, ...query })}`;

/** The server's last word, from `Review.state`. */
let review = { version: -1 };
/** What to call with each new `review`, and whether that is the reply to this tab's own request. */
const reviewListeners = [];
let [sending, unsent, overviewShown, pollTimer] = [Promise.resolve(), 0, data.sorting.overview, 0];

const STOPPED = "The review has stopped. Your answers are kept: run `contrasort review` again, and open the address that it prints.";

async function request(route, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(routeUrl(route, { mode: view.mode ?? "" }), options).catch(() => null);
  if (!response || response.status === 403) throw new Error(STOPPED);
  const reply = await response.json();
  if (!response.ok) throw Object.assign(new Error(reply.error), { isOutOfStep: response.status === 409 });
  return reply;
}

/** Queues a request. `body` may be a function, which is called when its turn comes. Resolves to an error, or null. */
function send(route, body) {
  unsent += 1;
  showStatus();
  sending = sending.then(async () => {
    let [state, problem] = [null, null];
    try {
      const content = typeof body === "function" ? body() : body;
      state = content && (await request(route, { tab: TAB, ...content }));
    } catch (error) {
      problem = error;
    }
    unsent -= 1;
    if (problem) showProblem(problem.message, route);
    else dismissProblemOf(route);
    if (state) adopt(state, true);
    else await poll(true);
    return problem;
  });
  return sending;
}

let lastStep = {};
/** Takes one step. The same one again within a moment is a slip of the finger. */
function takeStep(step) {
  const [text, now] = [JSON.stringify(step), performance.now()];
  if (text === lastStep.text && now - lastStep.time < 600) return lastStep.result;
  lastStep = { text, time: now, result: send("step", { seen: sorting.version, ...step }) };
  return lastStep.result;
}

function adopt(state, isReply) {
  if (state.version >= review.version) {
    if (state.problem && state.problem !== review.problem) showProblem(state.problem, "step");
    review = state;
    for (const listener of reviewListeners) listener(isReply);
    catchUp();
  }
  showStatus();
  clearTimeout(pollTimer);
  pollTimer = setTimeout(poll, review.busy || review.saving ? 200 : 2000);
}

async function poll(isReply = false) {
  try {
    adopt(await request("state"), isReply);
    if (byId("problem").firstElementChild.textContent === STOPPED) showProblem("");
  } catch (error) {
    showProblem(error.message);
    clearTimeout(pollTimer);
    pollTimer = setTimeout(poll, 3000);
  }
}

let isCatchingUp = false;
/** Fetches the sorting and the Overview, where they are behind. A failure is left to the next poll. */
async function catchUp() {
  if (isCatchingUp) return;
  isCatchingUp = true;
  const fetched = (route) => request(route).catch(() => null);
  try {
    while (sorting.version < review.version) {
      const json = await fetched("sorting");
      if (!json) return;
      sorting = readSorting(json);
      showLevels();
      views[shownView()].refresh();
      refreshRowView();
      showStatus();
    }
    if (shownView() === "overview" && overviewShown !== review.overview) replaceOverview(await fetched("overview"));
  } finally {
    isCatchingUp = false;
  }
  if (sorting.version < review.version) catchUp();
}

/** The server's templates have escaped the users' text in `html`. What the reader had unfolded stays so. */
function replaceOverview(reply) {
  if (!reply) return;
  const open = [...byId("overview").querySelectorAll("details[id][open]")].map(({ id }) => id);
  byId("overview").replaceChildren(...new DOMParser().parseFromString(reply.html, "text/html").body.children);
  for (const id of open) byId(id)?.setAttribute("open", "");
  overviewShown = reply.of;
}

Object.assign(editor, {
  isOn: true,
  imageOf: (row, size) => (page.images && !page.reasons[row] ? routeUrl(`image/${size}/${row}`) : null),
  start: poll,
});
views.overview.enter = catchUp;
addEventListener("beforeunload", (event) => unsent > review.saving && event.preventDefault());
document.addEventListener("visibilitychange", () => document.hidden || poll());
