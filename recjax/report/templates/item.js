// An item: what it is praised and blamed for, the items like it, and the reviews behind each count.

const ASPECTS_SHOWN = 10;
const LATEST_REVIEWS = 4;
const REVIEWS_LENGTH = 20;

function aspectBars(item) {
  // Each side is as wide as its longest bar, so that both have one scale.
  const longest = (tone) => Math.max(1, ...item.aspects.map((each) => each[tone]));
  const most = { praise: longest("praise"), complaint: longest("complaint") };
  const widths = { "--praises": `${most.praise}fr`, "--complaints": `${most.complaint}fr` };
  function row(counts) {
    const { aspect } = counts;
    const side = (tone) => {
      const text = saying(counts[tone], tone);
      const attributes = {
        href: address("reviews", { item: item.id, aspect, tone }),
        "aria-label": `${aspect}: ${text}`,
      };
      return counts[tone]
        ? h(`a.side.${tone}`, attributes, fill(counts[tone] / most[tone]), h("span", text))
        : h("span");
    };
    return h("li", widths, h("bdi.name", capital(aspect)), side("complaint"), side("praise"));
  }
  return panel(
    "Praise and complaints",
    { note: "How many reviewers say each. Choose a bar to read their reviews." },
    shortened("ul.aspects", item.aspects.map(row), ASPECTS_SHOWN, (count) => `${count} less discussed aspects`),
  );
}

function similarItem(other) {
  const difference = (tone, word) => (each) => {
    const chip = toneChip(tone, `${word} ${each.aspect}`, address("reviews", { item: other.id, aspect: each.aspect }));
    const counts = (praise, complaints) => `${saying(praise, "praise")}, ${saying(complaints, "complaint")}`;
    chip.title = `That item: ${counts(each.positive, each.negative)}. This one: ${counts(each.other_positive, each.other_negative)}.`;
    return chip;
  };
  const chips = present([
    other.better.map(difference("praise", "better on")),
    other.worse.map(difference("complaint", "worse on")),
  ]);
  return h(
    "li",
    h(
      "div.line",
      h("span", itemLink(other), " ", idBeside(other)),
      other.new ? h("span.chip", "new") : meanRating(other.rating, true),
    ),
    chips.length && h("div.row.chips", chips),
  );
}

PAGES.set("item", async ({ id = "" }) => {
  const [item, latest] = await Promise.all([
    source.get("item", { id }),
    source.get("reviews", { item: id, limit: LATEST_REVIEWS }),
  ]);
  const noun = shop.nouns.review;
  const facts = [
    meanRating(item.rating),
    item.events
      ? item.reviews && link("reviews", { item: id }, counted(item.reviews, noun))
      : h("span.chip", "new: nobody has had it yet"),
    item.events > item.reviews && h("span", counted(item.events, "interaction")),
    item.title && h("span", "id ", h("bdi", item.id)),
    item.categories?.slice(0, 8).map((category) => h("bdi.chip", category)),
  ];
  const everyReview =
    latest.total > LATEST_REVIEWS && link("reviews", { item: id }, `All ${counted(item.reviews, noun)}`);
  const main = present([
    item.aspects.length && aspectBars(item),
    item.leading?.length &&
      panel(
        "In their words",
        { note: h("bdi", item.summary) },
        h(
          "ul.reasons",
          item.leading.map((reason) => reasonBlock(reason, item)),
        ),
      ),
    latest.total &&
      panel(
        `${item.brief ? "Some" : "Latest"} ${noun}s`,
        { action: everyReview },
        h(
          "div.divided",
          latest.entries.map((review) => reviewBlock(review)),
        ),
      ),
  ]);
  const beside = present([
    item.similar?.length && panel("Similar items", {}, h("ol.divided.similar", item.similar.map(similarItem))),
    item.rating != null && panel("Ratings", {}, ratingBars(item.ratings, item)),
    item.description && panel("Description", {}, h("p.muted", { dir: "auto" }, item.description)),
  ]);
  return {
    title: nameOf(item),
    content: [
      heading([!item.title && h("span.kind", "Item "), h("bdi", nameOf(item))], {
        crumbs: link("items", {}, "Items"),
        facts,
      }),
      item.brief &&
        theRest(
          `This file has all the counts of this item, but only ${whole(latest.total)} of its ${counted(item.reviews, noun)} and none of its similar items.`,
        ),
      h(
        "div.split",
        [main, beside].map((panels) => panels.length && h("div.stack", panels)),
      ),
    ],
  };
});

PAGES.set("reviews", async (parameters) => {
  const { item: id = "", aspect, tone, rating: level } = parameters;
  if (tone != null && !Object.hasOwn(VERBS, tone)) throw new Error("A tone is praise or complaint.");
  const filters = { item: id, aspect, tone, rating: level };
  const [item, found] = await Promise.all([
    source.get("item", { id }),
    pageOf("reviews", filters, REVIEWS_LENGTH, "reviews", parameters),
  ]);
  const noun = shop.nouns.review;
  const counts = item.aspects.find((each) => each.aspect === aspect);
  const lead = { praise: "Praise", complaint: "Complaints" }[tone] ?? "Opinions";
  const title = aspect ? `${lead}: ${aspect}` : `${capital(noun)}s${level ? ` with a rating of ${level}` : ""}`;
  const tab = (side, label) =>
    h(
      "a.button",
      { href: address("reviews", { item: id, aspect, tone: side }), "aria-current": side === tone && "true" },
      label,
    );
  const tabs =
    counts &&
    ["complaint", "praise"].map((side) => counts[side] && tab(side, `${SIGNS[side]} ${saying(counts[side], side)}`));
  const ofLevel = item.ratings.find((each) => each.rating === Number(level));
  const expected = aspect
    ? counts?.[tone ?? (counts.praise > counts.complaint ? "praise" : "complaint")]
    : level
      ? ofLevel?.count
      : item.reviews;
  return {
    title: `${title} · ${nameOf(item)}`,
    content: [
      heading(h("bdi", title), {
        crumbs: [link("items", {}, "Items"), link("item", { id }, h("bdi", nameOf(item)))],
        lead: [`${counted(found.total, noun)} of `, itemLink(item), found.total > 1 ? ", the latest first." : "."],
      }),
      counts?.praise && counts.complaint && h("nav.row", { "aria-label": "Sides" }, tabs, tab(undefined, "Both")),
      missingNotice(found.total, expected, noun),
      found.total &&
        h(
          "section.panel.narrow",
          h(
            "div.divided",
            found.entries.map((review) => reviewBlock(review, { aspect, tone })),
          ),
          found.pager,
        ),
      aspect && h("p.small", "A model finds the opinions in reviews, and it misreads some."),
    ],
  };
});
