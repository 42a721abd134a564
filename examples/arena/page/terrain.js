/** The floor and the walls, which never change. */
export class Terrain {
  #floor = new Path2D();
  #grid = new Path2D();
  #walls = new Path2D();
  #edges = new Path2D();

  /** @param {string[]} rows With "#" for a wall. */
  constructor(rows) {
    const [width, height] = [rows[0]?.length ?? 0, rows.length];
    this.#floor.rect(0, 0, width, height);
    for (let x = 1; x < width; x++) this.#grid.rect(x, 0, 0.03, height);
    for (let y = 1; y < height; y++) this.#grid.rect(0, y, width, 0.03);
    for (const [y, row] of rows.entries()) {
      for (const [x, tile] of [...row].entries()) {
        if (tile !== "#") continue;
        this.#walls.rect(x, y, 1, 1);
        if (rows[y - 1]?.[x] === " ") this.#edges.rect(x, y, 1, 0.07);
        if (rows[y + 1]?.[x] === " ") this.#edges.rect(x, y + 0.93, 1, 0.07);
        if (row[x - 1] === " ") this.#edges.rect(x, y, 0.07, 1);
        if (row[x + 1] === " ") this.#edges.rect(x + 0.93, y, 0.07, 1);
      }
    }
  }

  /** @param {CanvasRenderingContext2D} pen */
  draw(pen) {
    /** @type {(path: Path2D, colour: string, offset: number) => void} */
    const fill = (path, colour, offset) => {
      pen.save();
      pen.translate(offset - 0.5, offset - 0.5); // a cell's corner is half a cell from its middle
      pen.fillStyle = colour;
      pen.fill(path);
      pen.restore();
    };
    fill(this.#floor, "#131b36", 0);
    fill(this.#grid, "#1f2a4e", 0);
    fill(this.#walls, "#070a1480", 0.22); // their shadow
    fill(this.#walls, "#283670", 0);
    fill(this.#edges, "#6f8cff", 0);
  }
}
