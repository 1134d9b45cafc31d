// Walks a run's commits, and lays them out.

/** @import { Commit, FileChange } from "./data.js" */

/**
 * These commits and their ancestors.
 * @param {Commit[]} commits
 * @param {Iterable<number>} tips
 */
export function reachable(commits, tips) {
  const found = new Set(tips);
  for (const commit of found) commits[commit].parents.forEach((parent) => found.add(parent));
  return found;
}

/**
 * Children before parents, with each line of history kept together, as `git log --graph` has them.
 * @param {Commit[]} commits
 * @param {Set<number>} shown
 */
export function inLogOrder(commits, shown) {
  /** @type {Map<number, number>} */
  const children = new Map();
  for (const commit of shown) {
    for (const parent of commits[commit].parents) children.set(parent, (children.get(parent) ?? 0) + 1);
  }
  const ready = [...shown].filter((commit) => !children.has(commit)).sort((a, b) => a - b);
  const order = [];
  for (let commit = ready.pop(); commit !== undefined; commit = ready.pop()) {
    order.push(commit);
    for (const parent of commits[commit].parents) {
      children.set(parent, (children.get(parent) ?? 0) - 1);
      if (children.get(parent) === 0) ready.push(parent);
    }
  }
  return order;
}

/**
 * Gives each commit a column, which is kept free from its first child down to it.
 * @param {Commit[]} commits
 * @param {number[]} order
 */
export function columnsOf(commits, order) {
  /** @type {(number | null)[]} */
  const awaited = [];
  /** @param {number} commit */
  const claim = (commit) => {
    const column = [commit, null].map((held) => awaited.indexOf(held)).find((at) => at >= 0);
    const chosen = column ?? awaited.length;
    awaited[chosen] = commit;
    return chosen;
  };
  return order.map((commit) => {
    const column = claim(commit);
    awaited[column] = null;
    const [first, ...others] = commits[commit].parents;
    if (first !== undefined && !awaited.includes(first)) awaited[column] = first;
    others.forEach(claim);
    return column;
  });
}

/**
 * The files that a commit and its first parents have written and not deleted again.
 * @param {Commit[]} commits
 * @param {number} tip
 */
export function treeOf(commits, tip) {
  /** @type {Map<string, FileChange>} */
  const newest = new Map();
  for (let commit = commits.at(tip); commit !== undefined; commit = commits[commit.parents[0]]) {
    for (const file of commit.files) if (!newest.has(file.path)) newest.set(file.path, file);
  }
  return [...newest.values()].filter(({ holds }) => holds !== null).reverse();
}
