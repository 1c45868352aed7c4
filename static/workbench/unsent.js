// The server cannot know what exists only in this browser. So it sends a hidden notice for each draft that
// there may be, and this shows the notices of those that are here.

import { readDraft } from "./storage.js";

function showUnsent() {
  for (const notice of document.querySelectorAll("[data-if-draft]")) {
    const draft = readDraft(notice.dataset.ifDraft);
    notice.hidden = !draft || Boolean(draft.pristine);
  }
}

showUnsent();
addEventListener("storage", showUnsent);
