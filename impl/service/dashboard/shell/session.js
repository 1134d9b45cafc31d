// Signing in and out.

import { causeOf, hasToken, holderOf, isRefusal, keepToken } from "./api.js";
import { inline, region } from "./dom.js";

/** @import {Holder} from "../types.js" */

const form = region("sign-in");
const field = /** @type {HTMLInputElement} */ (region("token"));

/** @type {?Holder} */
let holder = null;

export const mayChange = () => holder?.may_change === true;

/** @param {?Holder} next */
function become(next) {
  holder = next;
  const name = next === null ? "" : `${next.name}${next.may_change ? "" : ", who only reads"}`;
  region("holder").textContent = inline(name);
  region("sign").textContent = next === null ? "Sign in" : "Sign out";
}

function forget() {
  keepToken(null);
  become(null);
}

/** @param {string} text */
function refuse(text) {
  region("refusal").textContent = inline(text);
  field.ariaInvalid = String(text !== "");
}

/**
 * Shows the form in place of the page.
 * @param {boolean} isNeeded whether nothing can be read without a token
 */
export function askForToken(isNeeded) {
  if (hasToken()) refuse("The service no longer takes the token that this tab had.");
  forget();
  region("stay-out").hidden = isNeeded;
  if (!form.hidden) return;
  /** @type {HTMLDialogElement} */ (region("question")).close();
  form.hidden = false;
  field.focus();
}

function closeForm() {
  form.hidden = true;
  refuse("");
  region("sign").focus();
}

/** Finds out whose the token is that the tab had when it was loaded. */
export async function resume() {
  if (!hasToken() || holder !== null) return;
  try {
    become(await holderOf());
  } catch (error) {
    if (!isRefusal(error, 401)) throw error;
    forget();
  }
}

/** @param {() => void} changed is called whenever someone has signed in or out */
export function attendToSignIn(changed) {
  region("stay-out").addEventListener("click", closeForm);
  region("sign").addEventListener("click", () => {
    if (holder === null) return askForToken(false);
    forget();
    changed();
  });
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const typed = field.value.trim();
    field.value = "";
    refuse("");
    try {
      become(await holderOf(typed));
    } catch (error) {
      const cause = causeOf(error);
      const isWrong = isRefusal(error, 401) && !cause.startsWith("the service has no");
      return refuse(isWrong ? "The service refused that token." : `Not signed in: ${cause}.`);
    }
    keepToken(typed);
    closeForm();
    changed();
  });
}
