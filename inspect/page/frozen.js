// While the page is paused the server is not asked, so the rows that it last sent are sorted and filtered here.

import { chosen, isAnswered, sortOrder } from "./state.js";

// compare puts what is unknown first, as the server does.
function compare(a, b) {
  if (a == null || b == null) return (b == null) - (a == null);
  return a < b ? -1 : Number(a > b);
}

// forest nests rows that are listed each below its parent.
function forest(rows, depth) {
  const path = [{ below: [], depth: -1 }];
  for (const row of rows) {
    while (path.at(-1).depth >= depth(row)) path.pop();
    const branch = { row, below: [], depth: depth(row) };
    path.at(-1).below.push(branch);
    path.push(branch);
  }
  return path[0].below;
}

// rearranged returns the rows as the user now wants them. It takes a table's description, as listing does.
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
