// The parts that several pages share. A page is a function from its address's parameters to a title and elements.

const PAGES = new Map();
const SIGNS = { praise: "+", complaint: "−" };
const VERBS = { praise: "praise", complaint: "complain" };
let shop; // the "shop" view, which the router fetches before each page

function address(page, parameters = {}) {
  const query = String(new URLSearchParams(given(parameters)));
  return `#/${page}${query && "?"}${query}`;
}

const link = (page, parameters, ...content) => h("a", { href: address(page, parameters) }, content);
const nameOf = (item) => item.title || item.id;
const itemLink = (item) => h("a.name", { href: address("item", { id: item.id }) }, h("bdi", nameOf(item)));
const idBeside = (item) => item.title && h("bdi.small", item.id);

function customerLink(id, style = "") {
  const opens = !source.held || source.held.customers.has(id);
  return opens ? h(`a${style}`, { href: address("customer", { id }) }, h("bdi", id)) : h(`bdi${style}`, id);
}

/** Five stars on a scale up to 5, and one star beside the number on any other. */
function rating(value, { digits, short } = {}) {
  if (value == null) return null;
  const [low, high] = shop.scale;
  const starred = high === 5 && low >= 0;
  const text = digits ? value.toFixed(digits) : String(Number(value.toFixed(2)));
  const stars =
    starred && !short ? h("span.stars", { "--share": percent(value / 5) }) : h("span.stars.one", { "--share": "100%" });
  return h(
    "span.rating",
    { role: "img", "aria-label": `${text} out of ${high}` },
    stars,
    text,
    !starred && ` / ${high}`,
  );
}

const meanRating = (value, short) => rating(value, { digits: 1, short });
const saying = (count, tone) => `${whole(count)} ${VERBS[tone]}${count === 1 ? "s" : ""}`;
const fill = (share) => share > 0 && h("span.fill", { "--share": `${100 * share}%` });

function toneChip(tone, text, href) {
  const sign = h("span", { "aria-hidden": true }, `${SIGNS[tone]} `);
  return h(`${href ? "a" : "span"}.chip.${tone}`, { href }, sign, h("span.unseen", `${tone}: `), h("bdi", text));
}

/** Rows of `{ label, value, note, href, style }`, each with a bar against the largest value or `most`. */
function bars(rows, most = Math.max(...rows.map((row) => row.value))) {
  const bar = ({ label, value, note, href, style }) =>
    h(
      `${href ? "a" : "div"}.${style ?? "bar"}`,
      { href },
      h("span", label),
      h("span.track", fill(value / most)),
      h("span", note),
    );
  return h("div.bars", rows.map(bar));
}

function ratingBars(histogram, item) {
  const total = histogram.reduce((sum, each) => sum + each.count, 0);
  return bars(
    histogram.map(({ rating: level, range, count }) => ({
      label: range ?? rating(level, { short: true }),
      value: count,
      note: `${counted(count, "rating")} (${percent(count / total)})`,
      href: item && count && !range ? address("reviews", { item: item.id, rating: level }) : null,
      style: "gold",
    })),
  );
}

function heading(title, { crumbs, facts, lead } = {}) {
  return h(
    "header.heading",
    crumbs && h("nav.crumbs", { "aria-label": "You are here" }, crumbs),
    h("h1", { tabindex: -1 }, title),
    facts && h("div.row.muted", facts),
    lead && h("p.muted", lead),
  );
}

function panel(title, { action, note } = {}, ...content) {
  return h("section.panel", h("header", h("h2", title), action, note && h("p.small", note)), content);
}

/** The first few elements in a list, and the others behind a switch. */
function shortened(selector, elements, shown, label) {
  const others = elements.length > shown + 1 ? elements.splice(shown) : [];
  return [
    h(selector, elements),
    others.length && h("details", h("summary", label(others.length)), h(selector, others)),
  ];
}

/** One page of a view's entries, with the links to the pages beside it. */
async function pageOf(view, filters, size, here, parameters) {
  const number = Math.min(Math.max(parseInt(parameters.page) || 1, 1), 1e9);
  const offset = (number - 1) * size;
  const { total, entries } = await source.get(view, { ...filters, offset, limit: size });
  if (total && !entries.length)
    return pageOf(view, filters, size, here, { ...parameters, page: Math.ceil(total / size) });
  const turn = (page, label) => h("a.button", { href: address(here, { ...parameters, page }) }, label);
  const pager = h(
    "nav.row.pager",
    { "aria-label": "Pages" },
    h("span.small", `${whole(offset + 1)} to ${whole(offset + entries.length)} of ${whole(total)}`),
    h("span.row", number > 1 && turn(number - 1, "Previous"), offset + size < total && turn(number + 1, "Next")),
  );
  return { total, entries, pager: total > size && pager };
}

const SERVE = "recjax serve --model_dir=MODEL";
const theRest = (...what) => h("p.notice", what, " To browse everything, run ", h("code", SERVE), ".");
const isPartial = () =>
  source.held &&
  (source.held.known < shop.customers || source.held.items < shop.items || source.held.events < shop.events);

function partialFileNotice() {
  if (!isPartial()) return null;
  const { known, items } = source.held;
  const notice = theRest(
    `This file holds part of the shop: pages for ${counted(known, "customer")} of ${whole(shop.customers)}, `,
    `and ${counted(items, "item")} of ${whole(shop.items)}.`,
  );
  notice.append(
    " For a file about one customer, add ",
    h("code", "--user=ID"),
    " to ",
    h("code", "recjax report"),
    ".",
  );
  return notice;
}

const missingNotice = (held, total, noun) =>
  held < total && theRest(`This file holds ${whole(held)} of these ${counted(total, noun)}.`);
