// The arithmetic of ../internal/game/vec.go, in the same order, so that it gives the same bits.

/** @import { Vec } from "./types/match.js" */

/** @type {Readonly<Vec>} */
export const zero = { X: 0, Y: 0 };

/** @type {(v: Vec, w: Vec) => Vec} */
export const plus = (v, w) => ({ X: v.X + w.X, Y: v.Y + w.Y });

/** @type {(v: Vec, w: Vec) => Vec} */
export const minus = (v, w) => ({ X: v.X - w.X, Y: v.Y - w.Y });

/** @type {(v: Vec, factor: number) => Vec} */
export const times = (v, factor) => ({ X: v.X * factor, Y: v.Y * factor });

/** @type {(v: Vec) => number} */
export const length = (v) => Math.sqrt(v.X * v.X + v.Y * v.Y);

/** @type {(v: Vec) => boolean} */
export const isZero = (v) => v.X === 0 && v.Y === 0;

/** @type {(v: Vec) => Vec} */
export const unit = (v) => (isZero(v) ? v : times(v, 1 / length(v)));
