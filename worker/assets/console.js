// Conveniences only: every page does its job without this script.

const LIVE_PAUSE_MS = 2000;

// A box that ticks every row of its table.
for (const all of document.querySelectorAll("input")) {
  if (all.hasAttribute("data-all")) {
    all.hidden = false;
    all.addEventListener("change", () => {
      for (const box of all.closest("table")?.querySelectorAll("input") ?? []) {
        box.checked = all.checked;
      }
    });
  }
}

/**
 * Redraws the parts that are marked as live, and the whole page once it has come to another stage.
 * @param {string} stage
 * @returns {Promise<void>}
 */
async function follow(stage) {
  // The header says that no person asked, so this does not keep the session from going idle.
  const reply = await fetch(location.href, { headers: { "Remit-Live": "1" } }).catch(() => null);
  const stale = document.getElementById("stale");
  if (stale) stale.hidden = reply?.ok ?? false;
  if (reply?.ok) {
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
    if (fresh.querySelector("[data-stage]")?.getAttribute("data-stage") !== stage) return location.reload();
    for (const part of document.querySelectorAll("[data-live]")) {
      const next = fresh.getElementById(part.id);
      if (next && !part.isEqualNode(next)) part.replaceChildren(...next.childNodes);
    }
  }
  setTimeout(follow, LIVE_PAUSE_MS, stage);
}

const stage = document.querySelector("[data-stage]")?.getAttribute("data-stage");
if (stage) setTimeout(follow, LIVE_PAUSE_MS, stage);
