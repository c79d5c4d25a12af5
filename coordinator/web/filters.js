/* A page's filters. Each is {label, choices} or {label, type, hint, suggestions}. With isHidden it shows only while it has
 * a value. `choices` is a list, an object with the words for each, or a function that fetches one of those. */
import {get} from "./api.js";
import {byId, h} from "./dom.js";
import * as show from "./format.js";
import {PRIORITIES, REMEDIES} from "./words.js";

const TYPING_MS = 250;

export const STARTS = {upstream: "upstream fix", branch: "branch fix", disclosure: "disclosure"};

export async function listKernels(ifNone = "any") {
  const {kernels} = await get("kernels", {limit: 10000});
  const describe = ({digest, release}) => [show.digest(digest), `${release} (${show.digest(digest)})`];

  return {"": ifNone, ...Object.fromEntries(kernels.reverse().map(describe))};
}

const names = list => async () => (await get(list))[list].map(each => each.name);

/* The history is kept only by some labels, so only those are offered. */
const reportingLabels = async () => (await get("reporting-labels")).labels;

export const FILTERS = {
  days: {label: "Period", choices: {"": "All time", 1: "24 hours", 7: "7 days", 30: "30 days", 90: "90 days"}},
  from: {label: "From (UTC)", type: "date"},
  to: {label: "Until (UTC)", type: "date"},
  clock: {label: "Clock starts at", choices: {"": STARTS.upstream, branch: STARTS.branch, disclosure: STARTS.disclosure}},
  priority: {label: "Priority", choices: Object.keys(PRIORITIES)},
  remedy: {label: "Remedy", choices: {"": "any", ...REMEDIES}},
  channel: {label: "Channel", choices: names("channels")},
  selector: {label: "Labels", type: "text", suggestions: reportingLabels, needsSuggestions: true},
  tenant: {label: "Tenant", type: "text", suggestions: names("tenants")},
};

export const pickFilters = (...wanted) => Object.fromEntries(wanted.map(name => [name, FILTERS[name]]));

/* Calls back once the typing has paused. */
export function onTyping(input, callback) {
  let timer = 0;

  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(callback, TYPING_MS);
  });
  return () => clearTimeout(timer);
}

/* A value in the address that is not among the choices is still shown as chosen. */
function offerChoices(select, given, value) {
  const words = Array.isArray(given) ? {"": "any", ...Object.fromEntries(given.map(name => [name, name]))} : given;
  const values = [...new Set(["", ...Object.keys(words), value])];

  select.replaceChildren(...values.map(key => h("option", {value: key}, words[key] || key)));
  select.value = value;
}

function makeSelect(name, {choices}, value) {
  const select = h("select", {name}), isFetched = typeof choices === "function";

  offerChoices(select, isFetched ? [] : choices, value);
  if (isFetched)
    choices().then(given => offerChoices(select, given, select.value), () => {});
  return select;
}

async function offerSuggestions(field, input, {suggestions, needsSuggestions}) {
  const values = await suggestions().catch(() => []);

  input.setAttribute("list", `${input.name}-suggestions`);
  input.placeholder = input.placeholder || (needsSuggestions && values[0]) || "";
  field.append(h("datalist", {id: `${input.name}-suggestions`}, values.map(value => h("option", {value}))));
  field.hidden = needsSuggestions && values.length === 0 && !input.value;
}

function makeField(name, filter, value, onChange) {
  const {label, choices, type = "text", hint = ""} = filter;
  const control = choices ? makeSelect(name, filter, value)
                          : h("input", {name, type, value, placeholder: hint, size: 13, maxlength: 200, autocomplete: "off"});
  const field = h("label", label, control), apply = () => control.isConnected && onChange(name, control.value.trim());

  field.hidden = (filter.isHidden || filter.needsSuggestions) && !value;
  if (filter.suggestions)
    offerSuggestions(field, control, filter);
  if (type === "search")
    onTyping(control, apply);
  else
    control.addEventListener("change", apply);
  return field;
}

/* On a phone they are folded away, behind a button that says how many are set. */
export function countFilters(filters, query) {
  const count = Object.keys(filters).filter(name => query[name]).length;

  byId("show-filters").textContent = count > 0 ? `Filters (${count})` : "Filters";
  byId("show-filters").hidden = Object.keys(filters).length === 0;
}

export function showFilters(filters, query, onChange) {
  byId("filters").replaceChildren(
    ...Object.entries(filters).map(([name, filter]) => makeField(name, filter, query[name] || "", onChange)));
  byId("show-filters").setAttribute("aria-expanded", false);
  countFilters(filters, query);
}

byId("filters").addEventListener("submit", event => event.preventDefault());
byId("show-filters").addEventListener("click", ({target}) =>
  target.setAttribute("aria-expanded", target.getAttribute("aria-expanded") === "false"));
