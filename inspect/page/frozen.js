// While the page is paused the server is not asked, so the rows that it last sent are sorted and filtered here.

import { chosen, isAnswered, sortOrder } from "./state.js";

// compare puts what is unknown first, as the server does.
function compare(a, b) {
  if (a == null || b == null) return Number(b == null) - Number(a == null);
  return a < b ? -1 : Number(a > b);
}

// forest nests rows that are listed each below its parent.
function forest(rows, depth) {
  const roots = [];
  const ancestors = [];
  for (const row of rows) {
    while (ancestors.length && depth(ancestors.at(-1).row) >= depth(row)) ancestors.pop();
    const branch = { row, below: [] };
    (ancestors.at(-1)?.below ?? roots).push(branch);
    ancestors.push(branch);
  }
  return roots;
}

/**
 * rearranged returns the rows as the user wants them.
 * @param {any[]} rows
 * @param {import("./tables.js").Table} table
 */
export function rearranged(rows, { columns, text, depth = () => 0, isCollapsed = () => false }) {
  const words = isAnswered("filter") ? [] : chosen("filter").toLowerCase().split(/\s+/);
  const matches = row => words.every(word => text(row).join("\n").toLowerCase().includes(word));
  const by = !isAnswered("sort") && columns.find(({ sort }) => sort === sortOrder().replace(/^-/, ""))?.by;
  const sign = sortOrder().startsWith("-") ? -1 : 1;

  const flatten = branches => {
    if (by) branches.sort((a, b) => sign * compare(by(a.row), by(b.row)));
    return branches.flatMap(({ row, below }) => {
      const rest = isCollapsed(row) ? [] : flatten(below);
      return rest.length || matches(row) ? [row, ...rest] : [];
    });
  };
  return flatten(forest(rows, depth));
}
