// The lists of customers and of items, and the search through both.

const LIST_LENGTH = 25;
const RESULTS = 8;

function entryTable(kind, entries) {
  const ofItems = kind === "items";
  const opinion = (tone, field) => (entry) =>
    entry[field] && toneChip(tone, entry[field], address("reviews", { item: entry.id, aspect: entry[field], tone }));
  const columns = present([
    { title: `${capital(shop.nouns.event)}s`, style: ".number", cell: (entry) => whole(entry.events) },
    shop.rating != null && {
      title: ofItems ? "Rating" : "Rating given",
      style: ".number",
      cell: (entry) => meanRating(entry.rating, true),
    },
    ofItems && shop.praised.length && { title: "Most praised", style: ".wide", cell: opinion("praise", "praised") },
    ofItems &&
      shop.blamed.length && { title: "Most complained of", style: ".wide", cell: opinion("complaint", "blamed") },
  ]);
  const named = (entry) =>
    ofItems
      ? [itemLink(entry), idBeside(entry)]
      : [customerLink(entry.id, ".name"), entry.known === false && [" ", unknownChip()]];
  return h(
    "table",
    h(
      "thead",
      h(
        "tr",
        h("th", ofItems ? "Item" : "Customer"),
        columns.map(({ title, style }) => h(`th${style}`, title)),
      ),
    ),
    h(
      "tbody",
      entries.map((entry) =>
        h(
          "tr",
          h("th", { scope: "row" }, named(entry)),
          columns.map(({ style, cell }) => h(`td${style}`, cell(entry))),
        ),
      ),
    ),
  );
}

const unknownChip = () => h("span.chip.mixed", "unknown customer");

function listPage(kind, noun, lead) {
  return async (parameters) => {
    const { q } = parameters;
    const { total, entries, pager } = await pageOf(kind, { q }, LIST_LENGTH, kind, parameters);
    const found = q
      ? [`${counted(total, noun)} found for “`, h("bdi", q), "”. ", link(kind, {}, "Show all")]
      : `${counted(total, noun)}, the busiest first. ${lead()}`;
    return {
      title: capital(kind),
      content: [
        heading(capital(kind), { lead: found }),
        partialFileNotice(),
        total && h(kind === "items" ? "section.panel" : "section.panel.narrow", entryTable(kind, entries), pager),
      ],
    };
  };
}

PAGES.set(
  "customers",
  listPage(
    "customers",
    "customer",
    () => `Open one to see their history${shop.makes_lists ? " and their recommendations" : ""}.`,
  ),
);
PAGES.set(
  "items",
  listPage("items", "item", () => (shop.has_text ? "Open one to see what reviewers say of it." : "")),
);

PAGES.set("search", async ({ q = "" }) => {
  const [items, customers] = await Promise.all(
    ["items", "customers"].map((kind) => source.get(kind, { q, limit: RESULTS })),
  );
  const results = (kind, { total, entries }) =>
    total &&
    panel(
      capital(kind),
      { action: total > RESULTS && link(kind, { q }, `All ${whole(total)}`) },
      entryTable(kind, entries),
    );
  const summary = `${counted(items.total, "item")} and ${counted(customers.total, "customer")} found.`;
  const nothing = !items.total && !customers.total;
  const asNewcomer = !source.held &&
    shop.makes_lists && [" ", link("customer", { id: q }, "See what a new customer would be shown.")];
  return {
    title: "Search",
    summary,
    content: [
      heading(["Search for “", h("bdi", q), "”"], { lead: summary }),
      q.includes("***@") &&
        h("p.notice", "E-mail addresses are masked in this report. Those that mask alike are numbered."),
      results("items", items),
      results("customers", customers),
      nothing &&
        h(
          "p.panel",
          "The search looks at the ids of items and customers, and at items’ titles. Try fewer words.",
          asNewcomer,
        ),
      partialFileNotice(),
    ],
  };
});
