// Requests to the service, with the token that this tab holds.

/** @import {Holder} from "../types.js" */

const TIMEOUT_MS = 10_000;
/** A change may wait 10 s for its turn, and then for a forge. */
const CHANGE_TIMEOUT_MS = 90_000;
const TOKEN_KEY = "stackwright-token";

/** The service has answered, and says why it will not. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** No whole answer has come from the service. */
export class Silence extends Error {}

/**
 * @param {unknown} error
 * @param {number} status
 */
export const isRefusal = (error, status) => error instanceof Refusal && error.status === status;

/**
 * A clause that says why a request failed.
 * @param {unknown} error
 */
export const causeOf = (error) => (error instanceof Error ? error.message : String(error));

/** This tab's storage, unless the browser's settings deny it. */
function storage() {
  try {
    return sessionStorage;
  } catch {
    return null;
  }
}

let token = storage()?.getItem(TOKEN_KEY) ?? null;

export const hasToken = () => token !== null;

/** @param {?string} next */
export function keepToken(next) {
  token = next;
  if (next === null) storage()?.removeItem(TOKEN_KEY);
  else storage()?.setItem(TOKEN_KEY, next);
}

/**
 * @param {string} path
 * @param {{body?: string, bearer?: ?string}} options a request with a body changes something
 */
async function send(path, { body, bearer = token } = {}) {
  // No header can carry any other text, so no token is like it.
  if (bearer !== null && !/^[\t -~]+$/.test(bearer)) throw new Refusal(401, "that is no token");
  const headers = new Headers(bearer === null ? {} : { Authorization: `Bearer ${bearer}` });
  const [method, limit] = body === undefined ? ["GET", TIMEOUT_MS] : ["POST", CHANGE_TIMEOUT_MS];
  let refusal;
  try {
    const signal = AbortSignal.timeout(limit);
    const response = await fetch(`api/v1/${path}`, { method, headers, body, signal });
    if (response.ok) return await response.text();
    // A proxy's page of error is no JSON, and so counts as no answer.
    refusal = new Refusal(response.status, (await response.json()).failure.message);
  } catch (cause) {
    throw new Silence("the service does not answer", { cause });
  }
  throw refusal;
}

/** @param {string} path */
export const getText = (path) => send(path);

/** @param {string} path */
export const get = (path) => send(path).then(JSON.parse);

/**
 * @param {string} path
 * @param {object} body
 */
export const post = (path, body = {}) =>
  send(path, { body: JSON.stringify(body) }).then(JSON.parse);

/**
 * Whose a token is.
 * @param {?string} bearer
 * @returns {Promise<Holder>}
 */
export const holderOf = (bearer = token) => send("token", { bearer }).then(JSON.parse);

/**
 * A `get` for what is costly. It asks again only for another path or stamp, or after a while.
 * @param {number} freshFor
 */
export function sparing(freshFor) {
  let last = { key: "", until: 0, value: null };
  return async (/** @type {string} */ path, /** @type {unknown} */ stamp) => {
    const key = JSON.stringify([path, stamp]);
    if (key !== last.key || performance.now() >= last.until) {
      last = { key, value: await get(path), until: performance.now() + freshFor };
    }
    return /** @type {any} */ (last.value);
  };
}
