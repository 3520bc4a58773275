"use strict";
// Captions and ids are users' text, so they only ever go into textContent.
const { photos, variants, differences, rtl } = JSON.parse(document.getElementById("data").textContent);
const [a, b, order, difference, cards, more, template] =
  ["a", "b", "order", "difference", "cards", "more", "card"].map((id) => document.getElementById(id));
const AT_ONCE = 24;
let waiting = [];
const direction = (text) => (rtl.includes(text) ? "rtl" : "auto");

function card({ photo, first, second, change }) {
  const node = template.content.cloneNode(true);
  const part = (selector) => node.querySelector(selector);
  part("img").src = `data:image/jpeg;base64,${photo.jpeg}`;
  part("img").alt = photo.references[0];
  part(".change").textContent = `${change < 0 ? "" : "+"}${change.toFixed(2)}`;
  part(".id").textContent = photo.id;
  for (const [line, [text, score]] of [[part(".a"), first], [part(".b"), second]]) {
    line.dir = direction(text);
    line.children[1].textContent = text;
    line.children[2].textContent = score.toFixed(2);
  }
  for (const text of photo.references) {
    part("ul").append(Object.assign(document.createElement("li"), { dir: direction(text), textContent: text }));
  }
  return node;
}

function showMore() {
  cards.append(...waiting.splice(0, AT_ONCE).map(card));
  more.hidden = waiting.length === 0;
}

function compare() {
  const [ofA, ofB] = [a, b].map((select) => variants[select.selectedIndex].captions);
  waiting = photos.map((photo, i) => ({ photo, first: ofA[i], second: ofB[i], change: ofB[i][1] - ofA[i][1] }));
  waiting.sort((x, y) => Number(order.value) * (x.change - y.change));
  const overall = differences[`${a.value} ${b.value}`];
  difference.textContent = overall
    ? `CIDEr of B − A over the whole split, with its paired 95% interval: ${overall}`
    : "A and B are the same variant.";
  cards.replaceChildren();
  showMore();
}

const names = variants.map((variant) => variant.name);
for (const [select, preferred, fallback] of [[a, "sl", names[0]], [b, "ren_full", names.at(-1)]]) {
  select.append(...names.map((name) => new Option(name)));
  select.value = names.includes(preferred) ? preferred : fallback;
}
for (const select of [a, b, order]) select.addEventListener("change", compare);
more.addEventListener("click", showMore);
compare();
