/* Making elements, and bringing them up to date. A string only ever becomes a text node. */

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

/* The content policy forbids the style attribute, and allows this. */
export function styled(element, style) {
  Object.assign(element.style, style);
  return element;
}

function patchElement(old, fresh) {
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
  const wanted = present(children).map(child => child instanceof Node ? child : document.createTextNode(child));

  wanted.forEach((fresh, i) => {
    const old = parent.childNodes[i];

    if (!old)
      parent.append(fresh);
    else if (old.nodeName !== fresh.nodeName || old.draw !== fresh.draw)
      old.replaceWith(fresh);
    else if (old.draw)
      old.plan = fresh.plan;
    else if (old.nodeType === Node.ELEMENT_NODE)
      patchElement(old, fresh);
    else if (old.data !== fresh.data)
      old.data = fresh.data;
  });
  while (parent.childNodes.length > wanted.length)
    parent.lastChild.remove();
}

/* An element that is drawn once it is in the page: draw(element) carries out its plan. patch() changes only the plan. */
export function drawing(element, draw, plan) {
  element.classList.add("drawing");
  return Object.assign(element, {draw, plan});
}

export function drawAll() {
  for (const element of document.querySelectorAll(".drawing"))
    element.draw(element);
}

export const byId = id => document.getElementById(id);
