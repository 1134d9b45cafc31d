// The page's data, as `packed.rs` writes it, and what it holds at a step.

/**
 * Each name, with the steps at which it changes and the place in `values` of what it becomes.
 * @typedef {[string, [number, number | null][]][]} Timeline
 * @typedef {{ path: string, holds: string | null }} FileChange
 * @typedef {{ name: string, about: string, parents: number[], files: FileChange[], red: boolean }} Commit
 * @typedef {{ tone: string, title: string, wording: string }} Verdict
 * @typedef {{ label: string, verdict: Verdict, notes: string[], openAt: number | null,
 *   lanes: string[], steps: number[], numbers: number[], commits: Commit[],
 *   refs: { private: boolean, tips: Timeline }[], checks: Timeline, cards: Timeline,
 *   facts: Timeline[], values: any[] }} Run
 * @typedef {{ step: number, sides: string[], causes: string[] }} Parting
 * @typedef {{ runs: Run[], parting: Parting | null }} Page
 * @typedef {{ text: string, kind: string, detail: string | null, guess: boolean, from: number | null,
 *   to: number | null, time: string | null, remarks: string[] }} Step
 * @typedef {{ name: string, value: any, place: number, since: number, changed: boolean }} Fact
 * @typedef {{ commit: number, name: string, outcome: string, since: number, changed: boolean }} Check
 */

/** @type {Page} */
export const page = JSON.parse(document.getElementById("data")?.textContent ?? "");

/**
 * Step 0 is the start.
 * @param {Run} run
 * @param {number} number
 * @returns {Step}
 */
export function stepOf(run, number) {
  const start = ["at the start", "work", null, false, null, null, null, []];
  const [text, kind, detail, guess, from, to, time, remarks] = run.values[run.steps[number - 1]] ?? start;
  return { text, kind, detail, guess, from, to, time, remarks };
}

/**
 * The number that the reader sees. A report numbers its steps by its events, which steps may share.
 * @param {Run} run
 * @param {number} step
 */
export const numberOf = (run, step) => run.numbers[step - 1] ?? step;

/**
 * The first step that has this number or a higher one.
 * @param {Run} run
 * @param {number} number
 */
export function stepNumbered(run, number) {
  if (run.numbers.length === 0 || number === 0) return number;
  return run.numbers.findIndex((other) => other >= number) + 1 || run.steps.length;
}

/**
 * What a timeline holds after a step.
 * @param {Run} run
 * @param {Timeline} timeline
 * @param {number} step
 * @returns {Fact[]}
 */
export function factsAt(run, timeline, step) {
  return timeline.flatMap(([name, changes], place) => {
    const [since, held] = changes.findLast(([at]) => at <= step) ?? [0, null];
    const changed = step > 0 && since === step;
    return held === null ? [] : [{ name, value: run.values[held], place, since, changed }];
  });
}

/**
 * The checks that have started by a step, oldest first.
 * @param {Run} run
 * @param {number} step
 * @returns {Check[]}
 */
export function checksAt(run, step) {
  return factsAt(run, run.checks, step).map(({ value: [commit, name, outcome], since, changed }) => {
    return { commit, name, outcome, since, changed };
  });
}
