// The first page: the shop at a glance.

function figures() {
  const figure = (label, value) => h("div.panel", h("dt", label), h("dd", value));
  return h(
    "dl.figures",
    figure("Customers", link("customers", {}, whole(shop.customers))),
    figure("Items", link("items", {}, whole(shop.items))),
    shop.events > shop.reviews && figure("Interactions", whole(shop.events)),
    figure(`${capital(shop.nouns.review)}s`, whole(shop.reviews)),
    shop.rating != null && figure("Mean rating", rating(shop.rating, { digits: 2, short: true })),
  );
}

function entryLines(entries, named) {
  const line = (entry) =>
    h(
      "li.line",
      named(entry),
      h("span", meanRating(entry.rating, true), h("span.small", counted(entry.events, shop.nouns.event))),
    );
  return h("ol.divided", entries.map(line));
}

function commonest(title, aspects, tone, action) {
  const row = ({ aspect, count }) => ({
    label: h("bdi", capital(aspect)),
    value: count,
    note: counted(count, "review"),
    href: tone === "complaint" ? address("complaints", { aspect }) : null,
    style: tone,
  });
  return aspects.length && panel(title, { action }, bars(aspects.map(row)));
}

function ratingExtremes() {
  const note = "An item with many ratings ranks ahead of one with few.";
  return [
    shop.best.length && panel("Best rated", { note }, entryLines(shop.best, itemLink)),
    shop.worst.length && panel("Worst rated", { note }, entryLines(shop.worst, itemLink)),
  ];
}

function modelTeaser() {
  const task = shop.quality.tasks.find((each) => each.verdict);
  return (
    task &&
    panel(
      task.heading,
      { action: link("model", {}, "How good is the model?") },
      h("div.stack.tight", h("p.verdict", task.verdict), h("p.muted", task.detail)),
    )
  );
}

PAGES.set("overview", async () => {
  const period = shop.dates && joined([...new Set(shop.dates)].map(day), " to ");
  const untitled = [
    "Items are shown by id. To see their names, train with ",
    h("code", "--items=FILE"),
    ", a table of titles.",
  ];
  return {
    title: "Overview",
    content: [
      heading(
        shop.has_text
          ? `What ${counted(shop.reviews, "review")} say${shop.reviews === 1 ? "s" : ""}`
          : "Your shop at a glance",
        { lead: period },
      ),
      partialFileNotice(),
      figures(),
      modelTeaser(),
      h(
        "div.columns",
        commonest("Most praised", shop.praised, "praise"),
        commonest("Most complained of", shop.blamed, "complaint", link("complaints", {}, "By item")),
        shop.ratings.length && panel("Ratings", {}, ratingBars(shop.ratings)),
      ),
      h(
        "div.columns",
        panel("Busiest items", { action: link("items", {}, "All items") }, entryLines(shop.busiest_items, itemLink)),
        panel(
          "Busiest customers",
          { action: link("customers", {}, "All customers") },
          entryLines(shop.busiest_customers, ({ id }) => customerLink(id, ".name")),
        ),
      ),
      h("div.columns", ratingExtremes()),
      !shop.titled && h("p.small", untitled),
    ],
  };
});
