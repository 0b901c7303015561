// Parts of a page that take a while, or that change, are fetched as HTML that the server has escaped.
import { element } from "./dom.js";

const FOLLOW_EVERY = 2000;

async function fetchPart(address, form) {
  const options = form ? { method: "POST", body: new URLSearchParams(new FormData(form)) } : {};
  const response = await fetch(address, options).catch(() => {
    throw new Error("The server did not answer.");
  });
  if (response.ok) return response.text();
  if (response.status === 401) throw new Error("Your login has ended. Reload the page.");
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(detail ?? `The server failed, with status ${response.status}.`);
}

export async function load(holder) {
  const waiting = [...holder.children];
  try {
    holder.innerHTML = await fetchPart(holder.dataset.load, document.forms[holder.dataset.form]);
  } catch (error) {
    const again = element("button", { type: "button" }, "Try again");
    again.addEventListener("click", () => {
      holder.replaceChildren(...waiting);
      load(holder);
    });
    holder.replaceChildren(element("p", { class: "notice bad", role: "alert" }, error.message, again));
  }
}

export async function follow(holder) {
  const trouble = element("p", { class: "notice", role: "alert" });
  let shown;
  while (holder.querySelector("[data-unfinished]")) {
    await new Promise((wake) => setTimeout(wake, FOLLOW_EVERY));
    if (document.hidden) continue;
    try {
      const html = await fetchPart(holder.dataset.follow);
      if (html !== shown) holder.innerHTML = shown = html;
      trouble.remove();
    } catch (error) {
      trouble.textContent = `${error.message} Still trying.`;
      holder.before(trouble);
    }
  }
}
