// From an address to a page. Each history entry remembers where its reader was, so that Back and reload return there.

const main = document.querySelector("main");
const searchBox = document.querySelector("input[type=search]");
const PAUSE = 150;
let latestVisit = 0;
let shownAddress = null;

function route() {
  const [, name, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  return { name: name || "overview", parameters: Object.fromEntries(new URLSearchParams(query)) };
}

function reveal(element) {
  element.focus({ preventScroll: true });
  element.scrollIntoView();
}

const maskedId = async (text) => (/\S@/.test(text) ? (await source.get("alias", { id: text })).id : text);

/** An e-mail address that was typed into the page's address stays there only as its mask. */
async function maskAddress(name, parameters) {
  const [key, before] = [name === "customer" ? "id" : "q", location.href];
  const masked = await maskedId(parameters[key] ?? "");
  if (masked === (parameters[key] ?? "")) return;
  parameters[key] = masked;
  if (location.href === before) history.replaceState(history.state, "", address(name, parameters));
}

async function draw(name, parameters) {
  try {
    shop = await source.get("shop");
    document.querySelector("[data-pages=complaints]").hidden = !shop.has_text && shop.rating == null;
    if (!PAGES.has(name)) throw new Error("The report has no such page.");
    await maskAddress(name, parameters);
    return await PAGES.get(name)(parameters);
  } catch (error) {
    const again = h("button.button", { type: "button", click: () => show() }, "Try again");
    const ways = h("p.row", !source.held && again, h("a.button", { href: "#/" }, "Go to the overview"));
    return {
      title: "Not shown",
      content: [
        heading("This page cannot be shown"),
        h("p", { role: "alert" }, error.message),
        shop && partialFileNotice(),
        ways,
      ],
    };
  }
}

async function show({ typing } = {}) {
  const visit = ++latestVisit;
  const { name, parameters } = route();
  main.ariaBusy = true;
  const page = await draw(name, parameters);
  if (visit !== latestVisit) return;
  main.replaceChildren(...present([page.content]));
  main.ariaBusy = false;
  document.title = `${page.title} · recjax`;
  for (const tab of document.querySelectorAll(".top nav a"))
    tab.ariaCurrent = tab.dataset.pages.split(" ").includes(name) ? "page" : null;
  document.querySelector("[role=status]").textContent = page.summary ?? "";
  if (typing) scrollTo(0, 0);
  else {
    searchBox.value = parameters.q ?? "";
    restorePlace(parameters);
  }
  shownAddress = location.href;
}

function rememberPlace() {
  if (location.href !== shownAddress) return;
  const open = [...main.querySelectorAll("details")].map((each) => each.open);
  history.replaceState(
    { scroll: scrollY, open, link: [...main.querySelectorAll("a")].indexOf(document.activeElement) },
    "",
  );
}

function restorePlace(parameters) {
  const { scroll = 0, open = [], link: focused = -1 } = history.state ?? {};
  main.querySelectorAll("details").forEach((each, place) => (each.open = open[place]));
  // On the first page the focus stays at the top, before the navigation.
  if (shownAddress) (main.querySelectorAll("a")[focused] ?? main.querySelector("h1")).focus({ preventScroll: true });
  scrollTo(0, scroll);
  const turned = parameters.page && !history.state && main.querySelector(".paged");
  if (turned) reveal(turned);
}

/** Typing makes one history entry, however many letters it takes. */
async function search(typing) {
  const typed = searchBox.value;
  const q = await maskedId(typed.trim()).catch(() => "");
  if (typed !== searchBox.value || (!q && route().name !== "search")) return;
  history[route().name === "search" ? "replaceState" : "pushState"](null, "", q ? address("search", { q }) : "#/");
  await show({ typing });
}

function afterPause(action) {
  let timer;
  const later = () => {
    clearTimeout(timer);
    timer = setTimeout(action, PAUSE);
  };
  return Object.assign(later, { cancel: () => clearTimeout(timer) });
}

const searchSoon = afterPause(() => search(true));
searchBox.addEventListener("input", searchSoon);
searchBox.form.addEventListener("submit", (event) => {
  event.preventDefault();
  searchSoon.cancel();
  search(false);
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === searchBox || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  searchBox.focus();
  searchBox.select();
});
document.querySelector(".skip").addEventListener("click", () => main.querySelector("h1")?.focus());

history.scrollRestoration = "manual";
addEventListener("scroll", afterPause(rememberPlace));
addEventListener("click", (event) => event.target.closest?.("a") && rememberPlace());
addEventListener("toggle", rememberPlace, true);
addEventListener("hashchange", () => {
  searchSoon.cancel();
  show();
});
if (!location.hash && source.opensOn != null)
  history.replaceState(null, "", address("customer", { id: source.opensOn }));
show();
