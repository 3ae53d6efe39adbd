// The shop's complaints: which items draw which, and which are getting worse.

const BLAMED_SHOWN = 5;
const RISES_SHOWN = 6;

function riseBlock({ item, aspect, since, recent, earlier }, likedFrom) {
  const row = (label, [count, total], style) => ({
    label,
    value: count / total,
    note: `${whole(count)} of ${whole(total)} (${percent(count / total)})`,
    style,
  });
  const what = aspect == null ? `More ratings below ${likedFrom}` : ["More complaints: ", h("bdi", aspect)];
  return h(
    "li.panel.stack.tight.rise",
    h("h3", itemLink(item)),
    h("p", link("reviews", { item: item.id, aspect, tone: aspect && "complaint" }, what)),
    bars([row("Before", earlier, "plain"), row(`From ${day(since)}`, recent, "complaint")], 1),
  );
}

function worseningSection(worsening) {
  const section = (note, ...content) =>
    h("section.stack.worsening", h("header", h("h2", "Getting worse"), h("p.small", note)), content);
  if (!worsening) return section("The table has no dates, so recjax cannot tell what is getting worse.");
  const { rises, near_misses: nearMisses, tested, liked_from: likedFrom, false_discovery_rate: rate } = worsening;
  const noun = shop.nouns.review;
  if (!tested) return section(`No item has enough dated ${noun}s yet to tell a trend from chance.`);
  const method = `recjax compared the latest ${noun}s with the earlier ones for the ${counted(tested, "item")} with enough of them.`;
  const blocks = (some) => some.map((rise) => riseBlock(rise, likedFrom));
  const maybe =
    nearMisses.length &&
    h(
      "details",
      h("summary", `${counted(nearMisses.length, "rise")} to keep an eye on, which may well be chance`),
      h(
        "div.stack",
        h("p.small", "Among so many comparisons a few stand out by luck alone, so these are no trends yet."),
        h("ul.columns.tiled", blocks(nearMisses)),
      ),
    );
  if (!rises.length) return section(method, h("p.panel", h("b", "No item is clearly getting worse.")), maybe);
  return section(
    `${method} These rises are too large to put down to chance: expect at most ${percent(rate)} of them to be false alarms.`,
    shortened("ul.columns.tiled.rises", blocks(rises), RISES_SHOWN, (count) => `${count} more`),
    maybe,
  );
}

function blamedPanel({ aspect, count, items }, shown = items.length) {
  const line = ({ item, complaint, praise, reviewers }) => {
    const counts = link(
      "reviews",
      { item: item.id, aspect, tone: "complaint" },
      `${whole(complaint)} of ${whole(reviewers)} complain`,
    );
    const others = h("span.small", praise ? saying(praise, "praise") : "no praise");
    return h("li.complaint.blamed", itemLink(item), counts, h("span.track", fill(complaint / reviewers)), others);
  };
  return panel(
    [h("span.sign.complaint", { "aria-hidden": true }), " ", h("bdi", capital(aspect))],
    {
      action: items.length > shown && link("complaints", { aspect }, "More items"),
      note: `${counted(count, "complaint")} in the whole shop`,
    },
    items.length
      ? h("ol.divided", items.slice(0, shown).map(line))
      : h("p.muted", "No item has drawn this complaint twice."),
  );
}

PAGES.set("complaints", async ({ aspect }) => {
  const { aspects, worsening } = await source.get("complaints");
  const order =
    "Items are in the order of the share of their reviewers who complain, with more weight on larger numbers.";
  if (aspect != null) {
    const chosen = aspects.find((each) => each.aspect === aspect);
    if (!chosen) throw new Error("This is not among the shop’s commonest complaints.");
    const title = `Complaints: ${aspect}`;
    return {
      title,
      content: [
        heading(h("bdi", title), { crumbs: link("complaints", {}, "Complaints"), lead: order }),
        h("div.narrow", blamedPanel(chosen)),
      ],
    };
  }
  const drawn = aspects.filter((each) => each.items.length);
  const none = aspects.length
    ? "No item has drawn the same complaint twice."
    : shop.has_text
      ? "This model found no complaints in the reviews."
      : "The table has no review text, so there are no complaints to count.";
  return {
    title: "Complaints",
    content: [
      heading("Complaints"),
      worseningSection(worsening),
      h(
        "section.stack.by-item",
        h("header", h("h2", "Which items draw which complaints"), h("p.small", drawn.length ? order : none)),
        h(
          "div.columns.tiled",
          drawn.length ? drawn.map((each) => blamedPanel(each, BLAMED_SHOWN)) : ratingExtremes()[1],
        ),
      ),
    ],
  };
});
