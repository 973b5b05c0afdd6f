// The contents list, links into folded parts and to rows of tables, and unfolding for paper.

const contents = document.querySelector("nav");
const menu = contents.querySelector("button");

// Unlike decodeURIComponent, this takes a typed "5% bond" as it is.
function unescaped(text) {
  return new URLSearchParams(`name=${text.replace(/[+&]/g, encodeURIComponent)}`).get("name");
}

// An address is "#anchor", or "#anchor:name" for the row of that name in a table.
async function follow(scroll = true) {
  const [anchor, ...name] = location.hash.slice(1).split(":");
  const target = document.getElementById(anchor);
  if (!target) return;
  for (let part = target; part; part = part.parentElement) if (part.matches("details")) part.open = true;
  if (name.length) (await TableView.of(target)).search(unescaped(name.join(":")));
  if (!scroll) return;
  target.scrollIntoView();
  target.querySelector("tr.found")?.scrollIntoView({ block: "nearest" });
}

function go(address) {
  menu.ariaExpanded = "false";
  if (location.hash !== address) history.pushState("seen", "", address);
  follow();
}

// The browser itself restores the place on Back, so only a new address is scrolled to.
addEventListener("click", (event) => {
  const link = event.target.closest?.("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.getAttribute("href"));
});
history.replaceState("seen", "");
addEventListener("popstate", ({ state }) => follow(!state));
follow();

menu.onclick = () => { menu.ariaExpanded = String(menu.ariaExpanded !== "true"); };
contents.querySelector("form")?.addEventListener("submit", (event) => {
  event.preventDefault();
  const field = event.target.querySelector("input");
  field.blur();
  go(`#${event.target.dataset.table}:${encodeURIComponent(field.value.trim())}`);
});

const unfold = contents.querySelector(".unfold");
unfold.hidden = !document.querySelector("details");
unfold.onclick = () => {
  const open = unfold.textContent.startsWith("Unfold");
  for (const part of all("details")) part.open = open;
  unfold.textContent = open ? "Fold the detail" : "Unfold everything";
  menu.ariaExpanded = "false";
};

function markPlace() {
  const entries = all("a", contents);
  const passed = (link) => document.getElementById(link.hash.slice(1)).getBoundingClientRect().top < 120;
  const current = entries.findLast(passed) ?? entries[0];
  for (const link of entries) link.ariaCurrent = link === current ? "location" : null;
}
addEventListener("scroll", markPlace, { passive: true });
markPlace();

// Paper cannot be clicked, so it has every section. A folded table is printed if it was opened.
let openedForPaper = [];
addEventListener("beforeprint", () => {
  document.documentElement.classList.add("paper");
  openedForPaper = all("details.section:not([open])");
  for (const part of openedForPaper) part.open = true;
});
addEventListener("afterprint", () => {
  document.documentElement.classList.remove("paper");
  for (const part of openedForPaper) part.open = false;
});
