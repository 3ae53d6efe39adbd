// A study's sheet. Several people may use one browser, so a draft belongs to a participant: it comes back by itself only
// in the tab where it was begun, is offered in any other, and is erased once its file is saved.

const form = document.querySelector("form");
const statements = form.dataset.statements.split(" ");
const codes = [...form.querySelectorAll("section")].map((section) => section.dataset.code);
const STUDY = `recjax-study:${codes[0].split("-")[0]}`;
const LETTERS = "bcdfghjkmnpqrstvwxz";
const part = (id) => document.getElementById(id);
let participant;

/** A browser may refuse storage. The sheet then works, and keeps no drafts. */
function tolerant(action) {
  try {
    return action();
  } catch {
    return null;
  }
}

const drafts = () => tolerant(() => JSON.parse(localStorage.getItem(STUDY))) ?? {};
const scores = () => Object.fromEntries(new FormData(form));
const scored = (chosen) => codes.filter((code) => statements.every((name) => chosen[`${code}:${name}`])).length;
const newCode = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(6)), (byte) => LETTERS[byte % LETTERS.length]).join("");

function storeDraft(draft) {
  tolerant(() => localStorage.setItem(STUDY, JSON.stringify({ ...drafts(), [participant]: draft })));
}

function showProgress() {
  const done = scored(scores());
  part("count").textContent = `${done} of ${codes.length} scored`;
  document.querySelector("progress").value = done;
}

function draftOffer([code, draft]) {
  const when = new Date(draft.changed).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
  return h(
    "p.notice.row",
    h(
      "span",
      `Participant ${code} left a sheet unfinished on ${when}, with ${scored(draft.scores)} of ${codes.length} scored.`,
    ),
    h("button.button", { type: "button", click: () => begin(code) }, "That is me: continue"),
  );
}

function begin(code = newCode()) {
  participant = part("participant").textContent = code;
  tolerant(() => sessionStorage.setItem(STUDY, code));
  const { [code]: own, ...others } = drafts();
  for (const input of form.querySelectorAll("input")) input.checked = own?.scores[input.name] === input.value;
  part("drafts").replaceChildren(...Object.entries(others).map(draftOffer));
  part("drafts").hidden = Boolean(own) || !part("drafts").children.length;
  form.classList.remove("submitted");
  form.hidden = part("who").hidden = false;
  part("saved").hidden = true;
  showProgress();
}

function save() {
  const chosen = scores();
  const rows = codes.map((code) => [code, ...statements.map((name) => chosen[`${code}:${name}`]), participant]);
  const table = [["code", ...statements, "participant"], ...rows].join("\n");
  const link = part("download");
  link.href = URL.createObjectURL(new Blob([`${table}\n`], { type: "text/csv" }));
  link.download = part("file").textContent = `scores-${participant}.csv`;
  link.click();
  storeDraft(undefined);
  tolerant(() => sessionStorage.removeItem(STUDY));
  form.hidden = part("who").hidden = true;
  part("saved").hidden = false;
  part("saved").focus();
}

form.addEventListener("change", () => {
  storeDraft({ scores: scores(), changed: Date.now() });
  part("drafts").hidden = true;
  showProgress();
});
form.addEventListener("submit", (event) => {
  event.preventDefault();
  form.classList.add("submitted");
  const missing = form.querySelector("input:invalid");
  if (!missing) return save();
  missing.focus({ preventScroll: true });
  missing.scrollIntoView({ block: "center" });
});
for (const button of document.querySelectorAll(".restart")) {
  button.addEventListener("click", () => {
    begin();
    document.querySelector("h1").focus();
  });
}
const ofThisTab = tolerant(() => sessionStorage.getItem(STUDY));
begin(drafts()[ofThisTab] ? ofThisTab : undefined);
