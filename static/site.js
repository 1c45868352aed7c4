// What every page does: it fits its formulas and tables, takes a double click for one, and says so when it can no longer update itself.

import { fit, refit } from "./fit.js";

let fittedWidth = innerWidth;
fit(document);
// The widths of formulas change when their font arrives.
document.fonts.addEventListener("loadingdone", () => refit(document));
document.addEventListener("htmx:afterSwap", () => fit(document));
document.addEventListener("toggle", ({ target }) => fit(target), { capture: true });
addEventListener("resize", () => {
  // A phone's height changes as it scrolls, which moves nothing.
  if (innerWidth !== fittedWidth) refit(document);
  fittedWidth = innerWidth;
});

// The server acts once on a form that is sent twice, but it cannot repeat the answer to one that signs someone in.
const DOUBLE_CLICK_MS = 1000, sentAt = new WeakMap();
addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || form.getAttribute("method") !== "post") return;
  if (event.timeStamp - sentAt.get(form) < DOUBLE_CLICK_MS) event.preventDefault();
  else sentAt.set(form, event.timeStamp);
});

document.addEventListener("htmx:afterRequest", ({ detail: { requestConfig, xhr } }) => {
  if (!requestConfig.elt.matches("[hx-trigger^=every]")) return;
  const notice = document.getElementById("stalled"), text = whyStalled(xhr);
  const reason = notice.querySelector("span");
  // Writing the same words again would have a screen reader repeat them.
  if (reason.textContent !== text) reason.textContent = text;
  notice.hidden = !text;
  notice.querySelector("a").hidden = xhr.status !== 401;
});

function whyStalled(xhr) {
  if (xhr.status >= 200 && xhr.status < 300) return "";
  if (xhr.status === 401) return "You are signed out, so this page is no longer updated.";
  if (xhr.status < 500 && xhr.getResponseHeader("Content-Type")?.startsWith("text/plain")) return xhr.responseText;
  const cause = xhr.status ? `The server answered with error ${xhr.status}` : "The server cannot be reached";
  return `${cause}, so this page may be out of date. It keeps trying.`;
}
