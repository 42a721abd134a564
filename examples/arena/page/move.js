// ../internal/game/move.go, line for line. Where the two differ, the server wins, and the overlay counts a correction.

/** @import { Match } from "./match.js" */
/** @import { Input, Player, Vec } from "./types/match.js" */
import { isZero, plus, times, unit, zero } from "./vec.js";

export const sight = 13;
export const maxHP = 2;
export const maxAmmo = 6;
export const crateHP = 3;

const rate = 40;
const stride = 8 / rate;
const reach = sight - 2;
const beamSteps = rate / 10;
const fireSteps = rate / 4;
const reloadSteps = (rate * 3) / 5;

/**
 * Runs one step of one player.
 * @param {Match} match
 * @param {Player} player
 * @param {Input} input
 */
export function move(match, player, input) {
  run(match, player, { X: input.Run.X, Y: 0 });
  run(match, player, { X: 0, Y: input.Run.Y });
  shoot(match, player, input.Fire);
}

/** @type {(match: Match, player: Player, way: Vec) => void} */
function run(match, player, way) {
  const next = plus(player.Pos, times(way, stride));
  const front = plus(next, times(unit(way), 0.45));
  if (!blocked(match, front)) player.Pos = next;
}

/** @type {(match: Match, player: Player, aim: Vec) => void} */
function shoot(match, player, aim) {
  const gun = match.world.itemOf(player, "Gun");
  if (!gun) return;
  if (gun.Ammo < maxAmmo) {
    gun.Reload = Math.max(gun.Reload - 1, 0);
    if (gun.Reload === 0) {
      gun.Ammo++;
      gun.Reload = reloadSteps;
    }
  }
  gun.Cooldown = Math.max(gun.Cooldown - 1, 0);
  if (gun.Cooldown <= fireSteps - beamSteps) player.Beam = zero;
  if (gun.Cooldown > 0 || gun.Ammo === 0 || isZero(aim)) return;
  gun.Ammo--;
  gun.Cooldown = fireSteps;
  gun.Reload = reloadSteps;
  player.Beam = trace(match, player.Pos, unit(aim));
}

/** @type {(match: Match, from: Vec, direction: Vec) => Vec} */
function trace(match, from, direction) {
  let length = 0.25;
  while (length < reach && !blocked(match, plus(from, times(direction, length)))) length += 0.25;
  return times(direction, length);
}

/** @type {(match: Match, at: Vec) => boolean} */
function blocked({ walls, world }, at) {
  const x = Math.round(at.X);
  const y = Math.round(at.Y);
  return walls[y]?.[x] === "#" || world.all("Crate").some(({ Pos }) => Pos.X === x && Pos.Y === y);
}
