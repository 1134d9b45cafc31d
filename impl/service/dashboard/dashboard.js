// Shows the page that the address names, and keeps it current.

import { changePage } from "./pages/change.js";
import { homePage } from "./pages/home.js";
import { jobPage } from "./pages/job.js";
import { changesPage, jobsPage } from "./pages/lists.js";
import { checkPage, logPage } from "./pages/log.js";
import { queuePage } from "./pages/queue.js";
import { heading } from "./parts/layout.js";
import { notices, problem } from "./parts/notices.js";
import { setClock } from "./parts/time.js";
import { link } from "./parts/words.js";
import { current } from "./shell/address.js";
import { causeOf, get, isRefusal, Refusal, Silence } from "./shell/api.js";
import { attendToControls } from "./shell/changes.js";
import { element, inline, patch, region } from "./shell/dom.js";
import { attendToNavigation, hasLeft, show } from "./shell/navigation.js";
import { askForToken, attendToSignIn, resume } from "./shell/session.js";

/** @import {Page, Status} from "./types.js" */

const REFRESH_MS = 1000;
/** For how long the last page stays while the next one loads. */
const PATIENCE_MS = 500;

/** @type {[RegExp, (query: Record<string, string>, ...numbers: number[]) => Promise<Page>][]} */
const PAGES = [
  [/^$/, homePage],
  [/^queue$/, queuePage],
  [/^changes$/, changesPage],
  [/^changes\/(\d+)$/, changePage],
  [/^jobs$/, jobsPage],
  [/^jobs\/(\d+)$/, jobPage],
  [/^jobs\/(\d+)\/log$/, logPage],
  [/^jobs\/(\d+)\/checks\/(\d+)$/, checkPage],
];

/**
 * @param {string} title
 * @param {string} text
 */
const message = (title, text) => [heading(title), element("p", "note", text)];

/**
 * @param {string} title
 * @param {string} text
 * @returns {Page}
 */
const wrongAddress = (title, text) => ({
  title,
  draw: () => [...message(title, text), element("p", "", link("#/", "Go to the queues"))],
});

/** @returns {Promise<Page>} */
async function load() {
  const { path, query } = current();
  try {
    const [pattern, page] = PAGES.find(([pattern]) => pattern.test(path)) ?? [];
    if (!page) return wrongAddress("Not found", "The dashboard has no such page.");
    return await page(query, ...(pattern?.exec(path) ?? []).slice(1).map(Number));
  } catch (error) {
    if (!isRefusal(error, 404) && !isRefusal(error, 400)) throw error;
    const title = isRefusal(error, 404) ? "Not found" : "Not understood";
    return wrongAddress(title, `The service says: ${causeOf(error)}.`);
  }
}

/**
 * @param {string} className
 * @param {string} textContent
 */
function connection(className, textContent) {
  const light = region("connection");
  if (light.textContent !== textContent) Object.assign(light, { className, textContent });
}

/** @type {?{hash: string, page: Page, until: number}} */
let loaded = null;
let [turn, timer] = [0, 0];

/**
 * @param {Status} status
 * @param {?Page} fresh the page, if it has just been loaded
 */
function draw(status, fresh) {
  if (fresh) {
    loaded = { hash: location.hash, page: fresh, until: performance.now() + (fresh.freshFor ?? 0) };
  }
  setClock(status.now);
  region("stay-out").hidden = false;
  document.title = inline(`${loaded?.page.title} · ${status.repository} · Stackwright`);
  region("repository").textContent = inline(status.repository);
  patch(region("notices"), notices(status));
  if (loaded && (fresh || !loaded.page.isStill)) show(loaded.page.draw(status));
  if (status.forge_silent_since !== null) connection("bad", "Stalled: the forge does not answer");
  else if (status.git_waiting_since !== null) connection("warn", "Slow: git waits for the forge");
  else connection("good", "Live");
}

/** @param {unknown} error */
function fail(error) {
  if (isRefusal(error, 401)) {
    connection("warn", "Needs a token");
    loaded = null;
    for (const id of ["page", "notices", "repository"]) region(id).replaceChildren();
    return askForToken(true);
  }
  if (error instanceof Silence) {
    connection("bad", "Not current: the service does not answer");
  } else {
    patch(region("notices"), [problem(causeOf(error))]);
    connection(
      "bad",
      `Not current: ${error instanceof Refusal ? "the service" : "this page"} has a problem`,
    );
  }
  if (loaded === null) {
    const text = `This page cannot be loaded: ${causeOf(error)}. It is tried again every second.`;
    show(message("Not loaded", text), true);
  }
}

/**
 * A later call overtakes one that is still waiting.
 * @param {Event} [event]
 */
async function refresh(event) {
  const [own, hash] = [++turn, location.hash];
  const isWanted = () => own === turn && hash === location.hash;
  clearTimeout(timer);
  if (loaded?.hash !== hash) loaded = null;
  if (event?.type === "hashchange" && hasLeft()) {
    timer = setTimeout(
      () => show(message("Loading", "Waiting for the service."), true),
      PATIENCE_MS,
    );
  }
  try {
    if (!document.hidden || loaded === null) {
      await resume();
      const isFresh = loaded !== null && performance.now() < loaded.until;
      const [status, page] = await Promise.all([get("status"), isFresh ? null : load()]);
      if (isWanted()) draw(status, page);
    }
  } catch (error) {
    if (isWanted()) fail(error);
  }
  if (own !== turn) return;
  clearTimeout(timer);
  timer = setTimeout(refresh, REFRESH_MS);
}

function reload() {
  if (loaded) loaded.until = 0;
  refresh();
}

attendToNavigation();
attendToSignIn(reload);
attendToControls(reload);
addEventListener("hashchange", refresh);
document.addEventListener("visibilitychange", refresh);
refresh();
