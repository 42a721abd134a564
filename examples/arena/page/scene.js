/** @import { Controls } from "./controls.js" */
/** @import { Match } from "./match.js" */
/** @import { Player, Vec } from "./types/match.js" */
import { Camera } from "./camera.js";
import { sight } from "./move.js";
import { Sparks } from "./sparks.js";
import { colourOf, disc, drawBeam, drawCrate, drawMedkit, drawName, drawPlayer, night, wood } from "./sprites.js";
import { Terrain } from "./terrain.js";
import { isZero, minus, unit } from "./vec.js";

/** Draws a match on a canvas. */
export class Scene {
  #match;
  #pen;
  #terrain;
  #camera = new Camera();
  #sparks = new Sparks();
  /** @type {WeakMap<Player, { at: Vec, facing: Vec }>} How each player was last drawn. */
  #poses = new WeakMap();

  /**
   * @param {Match} match
   * @param {HTMLCanvasElement} canvas
   */
  constructor(match, canvas) {
    const pen = canvas.getContext("2d", { alpha: false });
    if (!pen) throw new Error("this browser cannot draw on a canvas");
    this.#match = match;
    this.#pen = pen;
    this.#terrain = new Terrain(match.walls);

    const { world } = match;
    world.onCall("Player", "Explode", (player) => this.#burst(player, 3.5));
    world.onChange("Player", "HP", (player, old) => player.HP < old && this.#burst(player, 1.5));
    world.onChange("Shield", "Up", (shield) => {
      const player = world.all("Player").find((each) => world.itemOf(each, "Shield") === shield);
      if (player && !shield.Up) this.#burst(player, 1.5);
    });
    world.onDespawn("Crate", (crate, ending) => ending === "despawned" && this.#sparks.burst(crate.Pos, 2, wood));
  }

  /**
   * @param {number} now
   * @param {Controls} controls
   */
  draw(now, controls) {
    const { world, motion } = this.#match;
    const pen = this.#pen;
    const me = world.mine("Player");
    if (me) this.#camera.follow(motion.shown(me).Pos, now);

    this.#camera.usePixels(pen);
    pen.fillStyle = night;
    pen.fillRect(0, 0, innerWidth, innerHeight);

    this.#camera.useCells(pen);
    this.#terrain.draw(pen);
    for (const kit of world.all("Medkit")) drawMedkit(pen, kit, now);
    for (const crate of world.all("Crate")) drawCrate(pen, crate);
    // shown is how a player should be drawn at this moment: ours ahead of the server, and others between two updates.
    for (const player of motion.visible("Player")) {
      if (player !== me) this.#drawPlayer(player, motion.shown(player));
    }
    if (me) this.#drawPlayer(me, { ...motion.shown(me), Pos: this.#camera.centre }, controls.aim);
    this.#sparks.draw(pen, now);
    this.#drawFog();

    this.#camera.usePixels(pen);
    controls.runStick.draw(pen);
    controls.fireStick.draw(pen);
  }

  /**
   * @param {Player} player
   * @param {Player} shown
   * @param {Vec} [aim]
   */
  #drawPlayer(player, shown, aim) {
    const last = this.#poses.get(player) ?? { at: shown.Pos, facing: { X: 1, Y: 0 } };
    const way = [shown.Beam, aim, minus(shown.Pos, last.at)].find((each) => each && !isZero(each));
    const facing = way ? unit(way) : last.facing;
    this.#poses.set(player, { at: shown.Pos, facing });

    const colour = this.#colourOf(player);
    const shielded = this.#match.world.itemOf(player, "Shield")?.Up ?? false;
    if (shown.HP > 0 && !isZero(shown.Beam)) drawBeam(this.#pen, shown, colour);
    drawPlayer(this.#pen, shown, { colour, facing, shielded });
    if (shown.HP > 0) drawName(this.#pen, shown, colour);
  }

  /** Dims what is out of sight, of which the server tells us nothing. */
  #drawFog() {
    const { X, Y } = this.#camera.centre;
    const fog = this.#pen.createRadialGradient(X, Y, sight - 5, X, Y, sight + 1);
    fog.addColorStop(0, `${night}00`);
    fog.addColorStop(1, `${night}b8`);
    disc(this.#pen, { X, Y }, 100, fog);
  }

  /**
   * News of a player comes before the screen gets there, so the sparks wait for it.
   * @param {Player} player
   * @param {number} radius
   */
  #burst(player, radius) {
    const { motion } = this.#match;
    motion.whenShown(player, () => this.#sparks.burst(motion.shown(player).Pos, radius, this.#colourOf(player)));
  }

  /** @param {Player} player */
  #colourOf(player) {
    const { owner, mine } = this.#match.world.nodeOf(player);
    return colourOf(owner, mine);
  }
}
