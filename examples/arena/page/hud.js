/** @import { Match } from "./match.js" */
/** @import { Scoreboard } from "./types/match.js" */
import { find, make, setText } from "./dom.js";
import { maxAmmo, maxHP } from "./move.js";
import { colourOf } from "./sprites.js";

/** Shows the scores, our gauges and the headline, as HTML over the canvas. */
export class Hud {
  #world;
  /** What the server has told our player. */
  #message = "";

  /** @param {Match} match */
  constructor({ room, world }) {
    this.#world = world;
    setText("map", room.info.labels.map ?? "");
    world.onSpawn("Scoreboard", (board) => this.#showScores(board));
    world.onChange("Scoreboard", "Rows", (board) => this.#showScores(board));
    world.onCall("Player", "Tell", (_, message) => {
      this.#message = message;
    });
  }

  update() {
    const world = this.#world;
    const [board] = world.all("Scoreboard");
    const me = world.mine("Player");
    if (!board || !me) return;
    const death = me.HP === 0 ? this.#message : "";
    setText("headline", board.Winner ? `${board.Winner} wins!` : death);
    setText("news", board.News);
    showGauge("health", me.HP, maxHP);
    showGauge("shield", world.itemOf(me, "Shield")?.Up ? 1 : 0, 1);
    showGauge("ammo", world.itemOf(me, "Gun")?.Ammo ?? 0, maxAmmo);
  }

  /** @param {Scoreboard} board */
  #showScores(board) {
    const ranking = [...board.Rows].sort(([, a], [, b]) => b.Kills - a.Kills || a.Deaths - b.Deaths);
    const rows = ranking.map(([id, { Name, Kills, Deaths }]) => {
      const row = make("li", make("span", Name), make("b", String(Kills)), make("small", String(Deaths)));
      row.style.color = colourOf(Number(id), id === this.#world.clientId);
      row.ariaLabel = `${Name}: ${Kills} kills, ${Deaths} deaths`;
      return row;
    });
    find("scores", HTMLElement).replaceChildren(...rows);
  }
}

/** @type {(id: string, count: number, most: number) => void} */
function showGauge(id, count, most) {
  const gauge = find(id, HTMLElement);
  const label = `${id}: ${count} of ${most}`;
  if (gauge.ariaLabel === label) return;
  gauge.ariaLabel = label;
  gauge.replaceChildren(...Array.from({ length: most }, () => make("i")));
  for (const pip of [...gauge.children].slice(0, count)) pip.className = "full";
}
