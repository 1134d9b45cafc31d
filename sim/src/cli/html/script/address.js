// The run and the step that the address names, as in `#run=2&step=17`. Both count from 1 there.
// Where steps share a number, `&nth=2` is the second of them.

/** Browsers refuse to change the address as often as a dragged slider would. */
const ADDRESS_DELAY = 100;

let addressTimer = 0;

/** Each is null if the address has no whole number for it. */
export function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const [run, step, nth] = ["run", "step", "nth"].map((name) => {
    const text = fields.get(name) ?? "";
    return /^\d+$/.test(text) ? Number(text) : null;
  });
  return { run: run === null ? null : run - 1, step, nth: nth || 1 };
}

/**
 * @param {number | null} run It is null on a page that has only one.
 * @param {number} step
 * @param {number} nth
 */
export function writeAddress(run, step, nth) {
  const address = `#${run === null ? "" : `run=${run + 1}&`}step=${step}${nth > 1 ? `&nth=${nth}` : ""}`;
  const before = location.hash;
  clearTimeout(addressTimer);
  addressTimer = setTimeout(() => {
    // The reader may have typed another since.
    if (location.hash === before) history.replaceState(null, "", address);
  }, ADDRESS_DELAY);
}
