// Making elements and words. Every string becomes a text node, so nothing that a customer wrote is read as markup.

const SVG = "http://www.w3.org/2000/svg";

/** An element: `h("a.name", { href }, "text", child, [children])`. Empty attributes and children are left out. */
function h(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  const element = tag.startsWith("svg:") ? document.createElementNS(SVG, tag.slice(4)) : document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(parts[0]?.constructor === Object ? parts.shift() : {})) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  element.append(...present(parts));
  return element;
}

const present = (parts) => parts.flat(Infinity).filter(Boolean);
const joined = (parts, separator) => present(parts).flatMap((part, place) => (place ? [separator, part] : [part]));
const given = (values) => Object.fromEntries(Object.entries(values).filter(([, value]) => value != null));

const whole = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => `${Math.round(100 * share)}%`;
const capital = (text) => text.replace(/^./u, (first) => first.toUpperCase());
const DAYS = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeZone: "UTC" });
const day = (date) => DAYS.format(new Date(date));
