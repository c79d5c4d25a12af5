/* Shows the page that the address names, and keeps it fresh. The address holds all state, so it can be shared. */
import {dropOldCharts} from "./charts.js";
import {byId, drawAll, h, patch} from "./dom.js";
import {countFilters, onTyping, showFilters} from "./filters.js";
import {address} from "./links.js";
import {empty, sentence, when} from "./parts.js";
import {MENU, readAddress} from "./routes.js";
import {endSession, startSession} from "./session.js";

const REFRESH_SECONDS = 5;

/* A page is stale once it has missed two refreshes. The second gets this long to be answered. */
const GRACE_MS = 2000;

/* What readAddress() gave, with {data, loaded, trouble, isStale} and its timers. A reply for any other is late, and is
 * dropped. It is null while nobody is signed in. */
let visit = null;

const intervalMs = () => 1000 * (visit.page.refreshSeconds || REFRESH_SECONDS);

function showTitle() {
  const {title} = visit.page;

  byId("title").textContent = typeof title === "function" ? title(visit.id, visit.data) : title;
  document.title = `${byId("title").textContent} · Refit`;
}

/* What was last known stays in view, in grey, under a notice that does not scroll away. */
function showTrouble() {
  const {trouble, isStale, loaded} = visit;

  byId("trouble").hidden = !trouble && !isStale;
  byId("content").classList.toggle("stale", Boolean(loaded && (trouble || isStale)));
  patch(byId("trouble"), [sentence(trouble ? trouble.message : "the coordinator is not answering"),
                          loaded && [" This is how things stood at ", when(loaded), "."]]);
  if (trouble && !loaded)
    patch(byId("content"), []);
}

function expectAnswer() {
  clearTimeout(visit.staleTimer);
  visit.isStale = false;
  visit.staleTimer = setTimeout(() => {
    visit.isStale = true;
    showTrouble();
  }, 2 * intervalMs() + GRACE_MS);
}

/* Each entry of the browser's history remembers how far its page was scrolled, and which link was followed from it. */
function rememberPlace(link) {
  if (visit && visit.loaded)
    history.replaceState({...history.state, top: scrollY, ...link && {link}}, "");
}

function returnToPlace() {
  const {top = 0, link} = history.state || {};
  const followed = [...byId("content").querySelectorAll("a")].find(each => each.hash === link);

  scrollTo(0, top);
  if (followed)
    followed.focus({preventScroll: true});
}

function take(data) {
  const isFirst = !visit.loaded;

  Object.assign(visit, {data, loaded: new Date().toISOString()});
  expectAnswer();
  showTitle();
  patch(byId("content"), visit.page.render(data, visit.query, visit.id));
  dropOldCharts();
  drawAll();
  if (isFirst && !visit.staysPut)
    returnToPlace();
}

async function refresh() {
  const asked = visit;
  let data, trouble = null;

  if (asked.isLoading)
    return;

  clearTimeout(asked.refreshTimer);
  asked.isLoading = true;
  try {
    data = await asked.page.load(asked.query, asked.id);
  } catch (error) {
    trouble = error;
  }
  asked.isLoading = false;

  if (asked !== visit)
    return;
  if (trouble && trouble.status === 401) {
    leave();
    endSession(trouble);
    return;
  }

  visit.refreshTimer = setTimeout(() => document.hidden || refresh(), intervalMs());
  visit.trouble = trouble;
  if (!trouble)
    take(data);
  showTrouble();
}

function leave() {
  if (visit)
    [visit.refreshTimer, visit.staleTimer].forEach(clearTimeout);
  visit = null;
}

/* The old figures go at once, so that none is ever shown under another address. */
function load(options) {
  leave();
  visit = {...readAddress(), ...options};
  byId("content").replaceChildren(empty("loading"));
  expectAnswer();
  showTitle();
  showTrouble();
  refresh();
}

function applyFilter(name, value) {
  if (!visit || value === (visit.query[name] || ""))
    return;

  history.replaceState(null, "", address(visit.path, {...visit.query, page: "", [name]: value}));
  load({staysPut: true});
  countFilters(visit.page.filters, visit.query);
}

function showPage() {
  load();
  patch(byId("pages"), Object.entries(MENU).map(
    ([name, page]) => h("a", {href: `#/${name}`, ...name === visit.section && {"aria-current": "page"}}, page.title)));
  showFilters(visit.page.filters || {}, visit.query, applyFilter);
  if (document.activeElement !== byId("search-text"))
    byId("search-text").value = visit.path === "search" ? visit.query.text || "" : "";
}

/* All that is typed in one search makes one entry of the history. */
function showMatches() {
  const text = byId("search-text").value.trim();

  if (!visit || (!text && visit.path !== "search"))
    return;
  history[visit.path === "search" ? "replaceState" : "pushState"](null, "", address("search", {text}));
  showPage();
}

function setUpSearch() {
  const cancel = onTyping(byId("search-text"), showMatches);

  byId("search").addEventListener("submit", event => {
    event.preventDefault();
    cancel();
    showMatches();
    byId("title").focus();
  });
  document.addEventListener("keydown", event => {
    if (visit && event.key === "/" && !event.target.matches("input, select")) {
      event.preventDefault();
      byId("search-text").focus();
      byId("search-text").select();
    }
  });
}

function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  byId("theme").textContent = theme === "dark" ? "Light" : "Dark";
  drawAll();
}

function toggleTheme() {
  setTheme(document.documentElement.dataset.theme === "dark" ? "light" : "dark");
  localStorage.setItem("theme", document.documentElement.dataset.theme);
}

async function onClick({target}) {
  if (target.closest("a"))
    rememberPlace(target.closest("a").hash);
  if (target.matches("button.copy"))
    target.textContent = await navigator.clipboard.writeText(target.previousSibling.textContent)
      .then(() => "Copied", () => "Not allowed");
}

function onNavigation() {
  if (!visit)
    return;
  byId("title").focus({preventScroll: true});
  showPage();
}

history.scrollRestoration = "manual";
setTheme(localStorage.getItem("theme") || (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light"));
setUpSearch();
byId("theme").addEventListener("click", toggleTheme);
byId("skip").addEventListener("click", () => byId(visit ? "title" : "token").focus());
document.addEventListener("click", onClick);
document.addEventListener("scrollend", () => rememberPlace());
document.addEventListener("visibilitychange", () => visit && !document.hidden && refresh());
window.addEventListener("resize", drawAll);
window.addEventListener("hashchange", onNavigation);
startSession({onSignIn: showPage, onSignOut: leave});
