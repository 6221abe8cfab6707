// htmx says nothing when a request gets no answer, which would leave old figures looking current.

const offline = document.getElementById("offline");
document.addEventListener("htmx:sendError", () => (offline.hidden = false));
document.addEventListener("htmx:afterOnLoad", () => (offline.hidden = true));

// A preview speaks for what was typed when it was made. After an edit it has to be made again.
document.addEventListener("input", ({ target }) => {
  const preview = target.closest("[data-previewed]")?.querySelector("#preview");
  if (preview?.querySelector("button") && !preview.contains(target)) preview.inert = true;
});

for (const button of document.querySelectorAll("[data-print]")) {
  button.hidden = false;
  button.addEventListener("click", () => print());
}
