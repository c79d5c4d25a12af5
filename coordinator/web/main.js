/* Signs in, shows the page that the address names, and keeps it fresh. The address holds all state, so it can be shared.
 *
 * A page is {title, filters, refreshSeconds, load(query, id), render(data, query)}. A filter's isLocal(value) says that
 * the page can be drawn for that value from what it has loaded. */
import {call, withQuery} from "./api.js";
import {drawCharts} from "./charts.js";
import {cve} from "./cve.js";
import {empty, h, patch, prose} from "./dom.js";
import {nodes, sandboxes} from "./fleet.js";
import * as show from "./format.js";
import {incident} from "./incident.js";
import {latency} from "./latency.js";
import {overview} from "./overview.js";
import {rollout, rollouts} from "./rollouts.js";
import {security} from "./security.js";
import {triage} from "./triage.js";

const PAGES = {"": overview, latency, triage, rollouts, nodes, sandboxes, security};
const DETAILS = {cves: cve, incidents: incident, rollouts: rollout};
const MISSING = {title: "Not found", load: () => null, render: () => [empty("There is no such page.")]};
const REFRESH_SECONDS = 5;

const element = id => document.getElementById(id);

/* {path, page, id, query, data, loaded}. A reply for any other is late, and is dropped. */
let visit = null;
let timer = 0;

function readAddress() {
  const {pathname, searchParams} = new URL(`/.${location.hash.slice(1) || "/"}`, location.origin);
  const [, name, id] = pathname.split("/"), pages = id ? DETAILS : PAGES;

  return {path: pathname, name, id, page: Object.keys(pages).includes(name) ? pages[name] : MISSING,
          query: Object.fromEntries(searchParams)};
}

function draw() {
  patch(element("content"), visit.page.render(visit.data, visit.query));
  drawCharts();
}

/* What was last known stays in view, greyed, with its time. */
function showTrouble(error) {
  element("trouble").hidden = !error;
  element("content").classList.toggle("stale", Boolean(error && visit.loaded));
  if (error && !visit.loaded)
    patch(element("content"), []);
  if (error)
    element("trouble").replaceChildren(...prose(show.sentence(error.message)),
                                       visit.loaded ? ` This is how things stood at ${show.time(visit.loaded)}.` : "");
}

async function refresh() {
  const asked = visit;
  let data, trouble = null;

  clearTimeout(timer);
  try {
    data = await asked.page.load(asked.query, asked.id);
  } catch (error) {
    trouble = error;
  }

  if (asked !== visit)
    return;
  if (trouble && trouble.status === 401) {
    showSignIn();
    return;
  }

  clearTimeout(timer);
  timer = setTimeout(() => document.hidden || refresh(), 1000 * (visit.page.refreshSeconds || REFRESH_SECONDS));
  if (!trouble) {
    Object.assign(visit, {data, loaded: new Date().toISOString()});
    draw();
  }
  showTrouble(trouble);
}

function applyFilter(name, value, isLocal) {
  history.replaceState(null, "", withQuery(`#${visit.path}`, {...visit.query, cursor: "", [name]: value.trim()}));
  if (isLocal && visit.loaded) {
    visit.query = readAddress().query;
    draw();
  } else {
    visit = readAddress();
    refresh();
  }
}

/* A value in the address that is not among the choices is still shown as chosen. */
async function offerChoices(select, choices, value) {
  const given = typeof choices === "function" ? await choices().catch(() => []) : choices;
  const labels = Array.isArray(given) ? {"": "any", ...Object.fromEntries(given.map(name => [name, name]))} : given;

  select.append(...[...new Set(["", ...Object.keys(labels), value])].map(key => h("option", {value: key}, labels[key] || key)));
  select.value = value;
}

function makeFilter([name, {label, choices, type, hint = "", isLocal}]) {
  const value = visit.query[name] || "";
  const control = choices ? h("select", {name}) : h("input", {name, type, value, placeholder: hint, size: 14, maxlength: 200});

  if (choices)
    offerChoices(control, choices, value);
  control.addEventListener(isLocal ? "input" : "change",
                           () => applyFilter(name, control.value, isLocal && isLocal(control.value)));
  return h("label", label, control);
}

function showFrame(isSignedIn) {
  for (const id of ["main", "pages", "sign-out"])
    element(id).hidden = !isSignedIn;
  element("sign-in").hidden = isSignedIn;
}

function showPage() {
  visit = readAddress();
  const {title, filters = {}} = visit.page;

  showFrame(true);
  element("title").textContent = typeof title === "function" ? title(visit.id) : title;
  document.title = `${element("title").textContent} · Refit`;
  patch(element("pages"), Object.entries(PAGES).map(
    ([name, page]) => h("a", {href: `#/${name}`, ...name === visit.name && {"aria-current": "page"}}, page.title)));
  element("filters").replaceChildren(...Object.entries(filters).map(makeFilter));
  element("content").replaceChildren(empty("Loading…"));
  showTrouble(null);
  refresh();
}

function showSignIn() {
  visit = null;
  clearTimeout(timer);
  element("content").replaceChildren();
  showFrame(false);
  element("token").focus();
}

async function signIn(event) {
  const token = element("token").value.trim();

  event.preventDefault();
  try {
    if (!/^[!-~]+$/.test(token))
      throw new Error("That is not a token: it has spaces or unusual characters.");
    await call("POST", "v1/session", {Authorization: `Bearer ${token}`});
    element("token").value = element("refusal").textContent = "";
    showPage();
  } catch (error) {
    element("refusal").textContent = show.sentence(error.message);
  }
}

function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  element("theme").textContent = theme === "dark" ? "Light" : "Dark";
}

function toggleTheme() {
  setTheme(document.documentElement.dataset.theme === "dark" ? "light" : "dark");
  localStorage.setItem("theme", document.documentElement.dataset.theme);
  drawCharts();
}

setTheme(localStorage.getItem("theme") || (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light"));
element("theme").addEventListener("click", toggleTheme);
element("skip").addEventListener("click", () => element(visit ? "title" : "token").focus());
element("sign-in").addEventListener("submit", signIn);
element("sign-out").addEventListener("click", () => call("DELETE", "v1/session").then(showSignIn, showTrouble));
element("filters").addEventListener("submit", event => event.preventDefault());
document.addEventListener("visibilitychange", () => visit && !document.hidden && refresh());
window.addEventListener("hashchange", () => {
  if (visit) {
    showPage();
    element("title").focus();
  }
});
call("GET", "v1/session").then(showPage, error => error.status === 401 ? showSignIn() : showPage());
