// The report's data, from this file. Each view answers as that of the same name in live.py does.

const first = JSON.parse(document.getElementById("first").textContent);

const rest = (async () => {
  const text = atob(document.getElementById("rest").textContent);
  const bytes = new Uint8Array(text.length).map((_, place) => text.charCodeAt(place));
  const data = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  const byId = (pages) => new Map(pages.map((page) => [page.id, page]));
  return { ...data, customers: byId(data.customers), items: byId(data.items) };
})();

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const paged = (found, { offset = 0, limit = 100 }) => ({
  total: found.length,
  entries: found.slice(offset, offset + limit),
});

function searched(pages, { q = "", ...range }) {
  const words = folded(q).split(/\s+/);
  const exact = pages.get(q.trim());
  const matches = (page) => words.every((word) => folded(`${page.id} ${page.title ?? ""}`).includes(word));
  return paged(present([exact, [...pages.values()].filter((page) => page !== exact && matches(page))]), range);
}

function heldPage(pages, id, missing) {
  if (!pages.has(id)) throw new Error(missing);
  return pages.get(id);
}

const VIEWS = {
  complaints: (data) => data.complaints,
  customers: (data, parameters) => searched(data.customers, parameters),
  items: (data, parameters) => searched(data.items, parameters),
  // The file has no whole address to compare with, so one that is typed finds all that mask as it does.
  alias: (_, { id }) => ({ id: id.replace(/([^@\s])[^@\s]*(@[^@\s.]+\.[^@\s]+)/gu, "$1***$2") }),
  customer: (data, { id }) => heldPage(data.customers, id, "This file has no such customer."),
  item: (data, { id }) => heldPage(data.items, id, "This file has no such item."),
  reviews(data, { item, customer, rating, aspect, tone, ...range }) {
    const found = data.reviews.filter(
      (review) =>
        (item == null || (review.item === item && review.reviewed)) &&
        (customer == null || review.customer === customer) &&
        (rating == null || review.rating === Number(rating)) &&
        (aspect == null || review.opinions.some(([name, side]) => name === aspect && (tone ?? side) === side)),
    );
    const { total, entries } = paged(found, range);
    const named = (id) => ({ id, title: data.items.get(id).title });
    return { total, entries: entries.map((review) => ({ ...review, item: named(review.item) })) };
  },
};

const source = {
  held: { ...first.held, customers: new Set(first.held.customers) },
  opensOn: first.opens_on,
  get: async (view, parameters = {}) => (view === "shop" ? first.shop : VIEWS[view](await rest, parameters)),
};
