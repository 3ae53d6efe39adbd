// A customer: what they are recommended and why, beside what they have had and written.

const HISTORY_LENGTH = 10;

function because(card) {
  if (card.new) return "New: nobody has had it yet";
  if (!card.because.length) return card.popular && "Popular with other customers";
  const verb = card.because.every((past) => past.rating == null) ? "chose" : "liked";
  const named = (past) =>
    h(
      "span",
      link("item", { id: past.id }, h("bdi", nameOf(past))),
      past.rating != null && [" (", rating(past.rating, { short: true }), ")"],
    );
  return [`Because they ${verb} `, joined(card.because.map(named), " and ")];
}

function cardBlock(card, place) {
  const reasons = [
    card.aspects.map((reason) => reasonBlock(reason, card.item)),
    card.quotes.map((quote) => h("li", quoteBlock(quote))),
  ];
  return h(
    "li.panel.card",
    h(
      "header",
      h("span.rank", String(place + 1)),
      h("div", h("h3", itemLink(card.item)), h("p.because", because(card))),
      card.prediction != null && h("p.predicted", meanRating(card.prediction), h("span.small", "predicted rating")),
    ),
    present(reasons).length && h("ul.reasons", reasons),
  );
}

PAGES.set("customer", async (parameters) => {
  const { id = "" } = parameters;
  const [customer, history] = await Promise.all([
    source.get("customer", { id }),
    pageOf("reviews", { customer: id }, HISTORY_LENGTH, "customer", parameters),
  ]);
  const noun = shop.nouns.event;
  const past = h(
    "section.stack.history.paged",
    { tabindex: -1 },
    h(
      "header",
      h("h2", "History"),
      h("p.small", shop.has_text ? "What they had and wrote, the latest first." : "What they had, the latest first."),
    ),
    h(
      "div.panel",
      history.total
        ? h(
            "div.divided",
            history.entries.map((review) => reviewBlock(review, { ofItem: true })),
          )
        : h("p.muted", "Nothing to show."),
      history.pager,
    ),
    missingNotice(history.total, customer.events, noun),
  );
  const recommended =
    customer.cards &&
    h(
      "section.stack.recommended",
      h("header", h("h2", "Recommended"), h("p.small", "What they have not had yet, the likeliest choice first.")),
      customer.cards.length
        ? h("ol.stack", customer.cards.map(cardBlock))
        : h("p.panel", "No item is left: they have had them all."),
    );
  const facts = [
    customer.known ? h("span", counted(customer.events, noun)) : unknownChip(),
    customer.rating != null && h("span", "gives ", meanRating(customer.rating, true), " on average"),
    recommended &&
      customer.known &&
      h("button.more.jump", { type: "button", click: () => reveal(past) }, "Go to their history ↓"),
  ];
  return {
    title: customer.id,
    content: [
      heading([!/^(customer|user)/i.test(customer.id) && h("span.kind", "Customer "), h("bdi", customer.id)], {
        crumbs: link("customers", {}, "Customers"),
        facts,
      }),
      !customer.known &&
        h(
          "p.notice",
          "The model does not know this id.",
          recommended && " These are the items that any new visitor is shown.",
        ),
      !recommended &&
        h(
          "p.notice",
          "This model makes no recommendations. Train without ",
          h("code", "--model"),
          " for one that does.",
        ),
      h("div.split", recommended, customer.known && past),
    ],
  };
});
