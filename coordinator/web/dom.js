/* The parts that pages are made of. A string only ever becomes a text node. */
import {withQuery} from "./api.js";

const TONES = {
  good: "online running healthy done closed active fixed kvm allowed held",
  warn: "escalation review open paused rolling-back rolled-back aborted emulation cordoned drained audited contained " +
        "freezing unfinished",
  bad: "exploited affected silent failed unhealthy halted revoked unreadable unusable denied overdue frozen quarantined " +
       "not-answering old-key-works",
};

const present = children => children.flat(Infinity).filter(child => child || child === 0);

/* h("a.quiet", {href}, "text"). The attributes may be left out, and children that are false or null are skipped. */
export function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);

  if (children[0] && children[0].constructor === Object)
    for (const [key, value] of Object.entries(children.shift()))
      element.setAttribute(key, value);
  element.classList.add(...classes.filter(Boolean));
  element.append(...present(children));
  return element;
}

function patchElement(old, fresh) {
  if (old.nodeName === "CANVAS") {
    old.plan = fresh.plan;
    return;
  }

  old.style.cssText = fresh.style.cssText;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()]))
    if (!fresh.hasAttribute(name))
      old.removeAttribute(name);
    else if (name !== "style" && old.getAttribute(name) !== fresh.getAttribute(name))
      old.setAttribute(name, fresh.getAttribute(name));
  patch(old, [...fresh.childNodes]);
}

/* Changes only what differs, so that a refresh takes away nobody's focus, selection or scrolling. */
export function patch(parent, children) {
  const wanted = present(children);

  wanted.forEach((fresh, i) => {
    const old = parent.childNodes[i];

    if (!old)
      parent.append(fresh);
    else if (old.nodeName !== fresh.nodeName)
      old.replaceWith(fresh);
    else if (old.nodeType === Node.ELEMENT_NODE)
      patchElement(old, fresh);
    else if (old.data !== fresh.data)
      old.data = fresh.data;
  });
  while (parent.childNodes.length > wanted.length)
    parent.lastChild.remove();
}

/* `command` between backquotes is set as code. */
export const prose = words => words.split("`").map((part, i) => i % 2 ? h("code", part) : part);

export const link = (words, path, query) => h("a", {href: withQuery(`#/${path}`, query)}, words);
export const card = (title, ...children) => h("section.card", h("h2", title), children);
export const note = (...children) => h("p.quiet", children);
export const empty = words => h("p.empty", prose(words));
export const notices = warnings =>
  warnings.length > 0 && h("div.notice.warn", warnings.map(warning => h("div", prose(warning))));
export const facts = pairs => h("dl", pairs.filter(([, value]) => value).map(([key, value]) => [h("dt", key), h("dd", value)]));

export function badge(word) {
  const tone = Object.keys(TONES).find(key => TONES[key].split(" ").includes(word));

  return word && h(`span.badge.${tone || "quiet"}`, word);
}

export function tile(title, value, detail, tone = "") {
  return h("section.card.tile", h("h2", title), h(`strong.${tone}`, value), note(detail));
}

export function bar(part, whole) {
  const filling = h("span");

  filling.style.width = part > 0 && whole > 0 ? `max(3px, ${100 * part / whole}%)` : "0";
  return h("span.bar", {"aria-hidden": true}, filling);
}

/* Each row is [label, value, the value as text]. */
export function bars(rows, whole) {
  return h("div.bars", rows.map(([label, value, words]) => [h("span", label), bar(value, whole), h("b", words)]));
}

/* Each column is [heading, a function from a row to its cell, "prose" if that may wrap]. */
export function table(columns, rows, ifEmpty) {
  if (rows.length === 0)
    return empty(ifEmpty);

  return h("div.scroll", {tabindex: 0}, h("table",
    h("thead", h("tr", columns.map(([heading]) => h("th", {scope: "col"}, heading)))),
    h("tbody", rows.map(row => h("tr", columns.map(([, cell, style = ""]) => h(`td.${style}`, [cell(row)])))))));
}

export function pager(path, query, next) {
  return (query.cursor || next) && note(
    query.cursor && [link("First page", path, {...query, cursor: ""}), " "],
    next && link("Next page", path, {...query, cursor: next}));
}
