/* The parts that pages are made of. */
import {h, styled} from "./dom.js";
import * as show from "./format.js";
import {MEANINGS, toneOf} from "./words.js";

const RFC_3339 = /(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z)/;

/* It reads in UTC, and gives the reader's own time when it is pointed at. */
export const when = (time, format = show.time) =>
  time ? h("time", {datetime: time, title: new Date(time).toString()}, format(time)) : show.UNKNOWN;

const withTimes = words => words.split(RFC_3339).map((part, i) => i % 2 ? when(part) : part);

/* For the coordinator's own words: `command` between backquotes is set as code, and times as everywhere else. */
export const prose = words => words && words.split("`").map((part, i) => i % 2 ? h("code", part) : withTimes(part));
export const sentence = words => words && prose(show.sentence(words));

export const card = (title, ...children) => h("section.card", h("h2", title), children);
export const note = (...children) => h("p.quiet", children);
export const empty = words => h("p.empty", sentence(words));
export const notices = warnings =>
  warnings.length > 0 && h("div.notice.warn", warnings.map(warning => h("div", sentence(warning))));

export const joined = (items, separator = ", ") =>
  items.filter(Boolean).flatMap((item, i) => i > 0 ? [separator, item] : [item]);

const hasContent = value => Array.isArray(value) ? value.some(hasContent) : Boolean(value) || value === 0;

/* A pair with no value is left out. */
export const facts = pairs =>
  h("dl", pairs.filter(([, value]) => hasContent(value)).map(([key, value]) => [h("dt", key), h("dd", [value])]));

export const badge = word =>
  word && [h(`span.badge.${toneOf(word)}`, MEANINGS[word] ? {title: MEANINGS[word]} : {}, word), " "];

/* Explains the verdicts and priorities among `words`. */
export function legend(words) {
  const shown = Object.keys(MEANINGS).filter(word => words.includes(word));

  return shown.length > 0 && h("dl.legend", shown.map(word => [h("dt", badge(word)), h("dd", MEANINGS[word])]));
}

export const tile = (title, value, detail, tone = "") =>
  h("section.card.tile", h("h2", title), h(`strong.${tone}`, [value]), detail && note(detail));

export const bar = (part, whole, tone = "") => h(`span.bar.${tone}`, {"aria-hidden": true},
  styled(h("span"), {width: part > 0 && whole > 0 ? `max(3px, ${Math.min(100, 100 * part / whole)}%)` : "0"}));

/* Each row is [label, value, the value as it is shown, its own whole if it has one]. */
export const bars = (rows, common) =>
  h("div.bars", rows.map(([label, value, words, whole]) => [h("span", label), bar(value, whole || common), h("b", words)]));

/* main.js makes the button work. */
export const command = text => h("div.command", h("code", text), h("button.copy", {type: "button"}, "Copy"));

/* Each column is [heading, a function from a row to its cell, "prose" or "name" if that may wrap]. */
export function table(columns, rows, ifEmpty) {
  const cell = (row, [heading, fill, style = ""]) => h(`td.${style}`, {"data-heading": heading}, h("div", [fill(row)]));

  if (rows.length === 0)
    return empty(ifEmpty);

  return h("div.scroll", {tabindex: 0}, h("table",
    h("thead", h("tr", columns.map(([heading]) => h("th", {scope: "col"}, heading)))),
    h("tbody", rows.map(row => h("tr", columns.map(column => cell(row, column)))))));
}
