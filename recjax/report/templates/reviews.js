// Reviews, quotes from them, and a card's reasons.

const EXCERPT = 280;
const LEAD_IN = 90;

/** For each character, the tone that marks it, if any. Where praise and complaint overlap it is "mixed". */
function tonesOf(characters, opinions) {
  const tones = characters.map(() => null);
  for (const [, tone, start, end] of opinions) {
    for (let place = start; place < end; place++) tones[place] = (tones[place] ?? tone) === tone ? tone : "mixed";
  }
  return tones;
}

function marked(characters, tones, from, to) {
  const pieces = [from > 0 && "… "];
  for (let start = from, end = from + 1; start < to; end++) {
    if (end < to && tones[end] === tones[start]) continue;
    const text = characters.slice(start, end).join("");
    pieces.push(tones[start] ? h(`mark.${tones[start]}`, { title: capital(tones[start]) }, text) : text);
    start = end;
  }
  return present([pieces, to < characters.length && " …"]);
}

/** The part to show first, cut at spaces: from a little before `start` to `end` at least. */
function excerpt(characters, start, end) {
  const space = (from, limit) => {
    const found = characters.slice(from, limit).indexOf(" ");
    return from + Math.max(found, 0);
  };
  const from = start > 1.5 * LEAD_IN ? space(start - LEAD_IN, start) : 0;
  const reach = Math.max(from + EXCERPT, end);
  return [from, reach + LEAD_IN < characters.length ? space(reach, reach + 30) : characters.length];
}

/** A button that calls `change` with whether its part is now open. */
function toggle(closedLabel, openLabel, change) {
  function click() {
    const open = this.ariaExpanded === "false";
    this.ariaExpanded = open;
    this.textContent = open ? openLabel : closedLabel;
    change(open);
  }
  return h("button.more", { type: "button", "aria-expanded": "false", click }, closedLabel);
}

/** A review's text with its opinions marked. With an `aspect`, only that is marked, and the excerpt shows it. */
function reviewText(review, { aspect, tone, open }) {
  const characters = [...review.text];
  const wanted = ([name, side, start]) => start >= 0 && (aspect ?? name) === name && (tone ?? side) === side;
  const opinions = review.opinions.filter(wanted);
  const tones = tonesOf(characters, opinions);
  const [, , start = 0, end = 0] = (aspect && opinions[0]) || [];
  const everything = [0, characters.length];
  const part = open ? everything : excerpt(characters, start, end);
  const text = h("p.text", { dir: "auto" }, marked(characters, tones, ...part));
  const show = (all) => text.replaceChildren(...marked(characters, tones, ...(all ? everything : part)));
  return [text, part[1] - part[0] < characters.length && toggle("Read the whole review", "Show less", show)];
}

/** One event, headed by its item if `ofItem` and else by its customer. */
function reviewBlock(review, options = {}) {
  const said = new Map(review.opinions.map(([aspect, tone]) => [`${tone} ${aspect}`, { aspect, tone }]));
  const chip = ({ aspect, tone }) => toneChip(tone, aspect, address("reviews", { item: review.item.id, aspect, tone }));
  // An opinion in the headline counts too, and has no span to mark.
  const spans = review.opinions.filter(([name, side]) => name === options.aspect && (options.tone ?? side) === side);
  const inHeadline = spans.length && spans.every(([, , start]) => start < 0);
  const headline = h("bdi", review.headline);
  return h(
    "article.review",
    h(
      "div.row",
      options.ofItem ? itemLink(review.item) : customerLink(review.customer, ".name"),
      rating(review.rating),
      review.date && h("time.small", { datetime: review.date }, day(review.date)),
      !review.reviewed && h("span.chip", "not reviewed"),
    ),
    review.headline && h("p.headline", inHeadline ? h(`mark.${spans[0][1]}`, headline) : headline),
    review.text && reviewText(review, options),
    said.size && h("div.row.chips", [...said.values()].map(chip)),
  );
}

/** A quote that opens onto its whole review. With `item`, it is the customer's own, from their review of that. */
function quoteBlock(quote, { aspect, item, sided } = {}) {
  let opened;
  async function show(open) {
    opened?.remove();
    if (!open) return;
    figure.append((opened = h("p.notice", "Loading…")));
    const waiting = opened;
    const found = await source.get("reviews", { item: quote.item, customer: quote.customer }).then(
      ({ entries: [review] }) =>
        review ? reviewBlock(review, { aspect, open: true, ofItem: item }) : theRest("This review is not in the file."),
      (error) => h("p.notice", error.message),
    );
    if (waiting.isConnected) waiting.replaceWith((opened = found));
  }
  const figure = h(
    item ? "figure.quote.yours" : "figure.quote",
    h(
      "blockquote",
      item && h("b", "This customer wrote: "),
      sided && h(`b.for.${quote.tone}`, quote.tone === "praise" ? "For: " : "Against: "),
      "“",
      h("bdi", quote.text),
      "”",
    ),
    h(
      "figcaption",
      item ? h("span", "of ", link("item", { id: item.id }, h("bdi", nameOf(item)))) : customerLink(quote.customer),
      rating(quote.rating, { short: true }),
      toggle("Read the review", "Hide the review", show),
    ),
  );
  return figure;
}

/** An aspect of an item: the verdict, both counts, each of which opens onto its reviews, and the quotes. */
function reasonBlock(reason, item) {
  const sides = reason.tone === "praise" ? ["praise", "complaint"] : ["complaint", "praise"];
  const count = (tone) =>
    reason[tone] &&
    h(
      `a.${tone}`,
      { href: address("reviews", { item: item.id, aspect: reason.aspect, tone }) },
      saying(reason[tone], tone),
    );
  return h(
    `li.reason.${reason.tone}`,
    h("span.sign", { role: "img", "aria-label": reason.tone }),
    h("div.row", h("b", h("bdi", reason.heading)), sides.map(count)),
    reason.quotes.map((quote) => quoteBlock(quote, { aspect: reason.aspect, sided: reason.tone === "mixed" })),
    reason.yours && quoteBlock(reason.yours, { aspect: reason.aspect, item: reason.yours.of }),
  );
}
