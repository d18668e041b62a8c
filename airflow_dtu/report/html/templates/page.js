// Inside Airflow, take its theme and not the system's.
if (window.frameElement) {
  const outer = parent.document.documentElement;
  const follow = () => {
    document.documentElement.className = outer.classList.contains("dark") ? "dark" : "light";
  };
  new MutationObserver(follow).observe(outer, { attributeFilter: ["class"] });
  follow();
}

// A file has no server to search for it. A line is found as a whole: 1 is not 14.
const holds = (row, wanted) => {
  const place = row.querySelector(".place").textContent.toLowerCase();
  if (/^line \d+$/.test(wanted)) return place.endsWith(`:${wanted.slice(5)}`);
  if (place === wanted || place.replace(/:\d+$/, "") === wanted) return true;
  const cells = [...row.cells].filter((cell) => !cell.querySelector(".place"));
  return cells.some((cell) => cell.textContent.toLowerCase().includes(wanted));
};
document.addEventListener("input", ({ target }) => {
  if (!target.dataset.filters) return;
  const wanted = target.value.trim().toLowerCase();
  for (const row of document.querySelectorAll(`#${target.dataset.filters} .list tbody tr`)) {
    row.hidden = !holds(row, wanted);
  }
});

// While a DAG run works, show each new state, unless someone is typing.
document.addEventListener("DOMContentLoaded", () => {
  const shown = document.body.dataset.progress;
  if (!shown) return;
  setInterval(async () => {
    const answer = await fetch("progress");
    const isTyping = document.activeElement.matches("input, textarea, select");
    if (answer.ok && (await answer.text()) !== shown && !isTyping) location.reload();
  }, 2000);
});

// Refuse a large file before it is sent.
document.addEventListener("change", ({ target }) => {
  if (!target.dataset.largest) return;
  const isTooLarge = target.files[0]?.size > target.dataset.largest;
  target.setCustomValidity(isTooLarge ? "This file is larger than the limit." : "");
});

// What is typed into cells is saved on the way to another page of the list, and is never skipped.
let typedInto = null;
document.addEventListener("input", ({ target }) => {
  if (target.form?.id !== "cells") return;
  typedInto = target.form;
  for (const button of document.querySelectorAll("[data-when-saved]")) button.disabled = true;
});
const saveAndGo = (event, query) => {
  event.preventDefault();
  typedInto.action = `corrections${query}`;
  typedInto.submit();
};
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='?']");
  if (link && typedInto) saveAndGo(event, link.search);
});
document.addEventListener("submit", (event) => {
  if (typedInto && event.target.role === "search") {
    saveAndGo(event, `?${new URLSearchParams(new FormData(event.target))}`);
  }
});
