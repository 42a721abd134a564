// How things look. The unit is a cell of the map, and a whole number is the middle of one.

/** @import { Crate, Medkit, Player, Vec } from "./types/match.js" */
/** @typedef {CanvasRenderingContext2D} Pen */
import { crateHP, maxHP } from "./move.js";
import { plus, times } from "./vec.js";

export const night = "#070a14";
export const wood = "#e0a04a";

const hues = [350, 28, 275, 95, 320, 52, 230, 5];

/** @type {(owner: number, mine: boolean) => string} */
export const colourOf = (owner, mine) => `hsl(${mine ? 189 : hues[owner % hues.length]} 100% 68%)`;

/** @type {(pen: Pen, at: Vec, radius: number, fill: string | CanvasGradient) => void} */
export function disc(pen, at, radius, fill) {
  pen.fillStyle = fill;
  pen.beginPath();
  pen.arc(at.X, at.Y, radius, 0, 2 * Math.PI);
  pen.fill();
}

/** @type {(pen: Pen, at: Vec, radius: number, width: number, colour: string) => void} */
export function ring(pen, at, radius, width, colour) {
  pen.strokeStyle = colour;
  pen.lineWidth = width;
  pen.beginPath();
  pen.arc(at.X, at.Y, radius, 0, 2 * Math.PI);
  pen.stroke();
}

/** @type {(pen: Pen, from: Vec, way: Vec, width: number, colour: string) => void} */
export function line(pen, from, way, width, colour) {
  pen.strokeStyle = colour;
  pen.lineWidth = width;
  pen.lineCap = "round";
  pen.beginPath();
  pen.moveTo(from.X, from.Y);
  pen.lineTo(from.X + way.X, from.Y + way.Y);
  pen.stroke();
}

/** @type {(pen: Pen, at: Vec, size: number, colour: string) => void} */
function box(pen, at, size, colour) {
  pen.fillStyle = colour;
  pen.beginPath();
  pen.roundRect(at.X - size / 2, at.Y - size / 2, size, size, 0.1);
  pen.fill();
}

/** @type {(pen: Pen, at: Vec, radius: number, colour: string) => void} */
function glow(pen, at, radius, colour) {
  const light = pen.createRadialGradient(at.X, at.Y, 0, at.X, at.Y, radius);
  light.addColorStop(0, colour);
  light.addColorStop(1, "transparent");
  pen.globalAlpha = 0.55;
  disc(pen, at, radius, light);
  pen.globalAlpha = 1;
}

/** @type {(pen: Pen, crate: Crate) => void} */
export function drawCrate(pen, { Pos, HP }) {
  pen.globalAlpha = 0.25 + (0.75 * HP) / crateHP;
  box(pen, Pos, 0.92, wood);
  box(pen, Pos, 0.76, "#5c3d1c");
  line(pen, plus(Pos, { X: -0.36, Y: -0.36 }), { X: 0.72, Y: 0.72 }, 0.07, wood);
  if (HP === crateHP) line(pen, plus(Pos, { X: -0.36, Y: 0.36 }), { X: 0.72, Y: -0.72 }, 0.07, wood);
  pen.globalAlpha = 1;
}

/** @type {(pen: Pen, kit: Medkit, now: number) => void} */
export function drawMedkit(pen, { Pos, Taken }, now) {
  const colour = Taken ? "#2a4a48" : "#5dffa8";
  if (!Taken) glow(pen, Pos, 1.2 + 0.15 * Math.sin(now / 250), colour);
  box(pen, Pos, 0.76, "#0c2420");
  line(pen, plus(Pos, { X: -0.2, Y: 0 }), { X: 0.4, Y: 0 }, 0.16, colour);
  line(pen, plus(Pos, { X: 0, Y: -0.2 }), { X: 0, Y: 0.4 }, 0.16, colour);
}

/** @type {(pen: Pen, player: Player, colour: string) => void} */
export function drawBeam(pen, { Pos, Beam }, colour) {
  pen.globalAlpha = 0.25;
  line(pen, Pos, Beam, 0.4, colour);
  pen.globalAlpha = 1;
  line(pen, Pos, Beam, 0.15, colour);
  line(pen, Pos, Beam, 0.05, "white");
  glow(pen, plus(Pos, Beam), 1, colour);
}

/** @type {(pen: Pen, player: Player, look: { colour: string, facing: Vec, shielded: boolean }) => void} */
export function drawPlayer(pen, { Pos, HP }, { colour, facing, shielded }) {
  if (HP === 0) {
    ring(pen, Pos, 0.35, 0.08, "#93a0c660");
    return;
  }
  glow(pen, Pos, 1.6, colour);
  line(pen, Pos, times(facing, 0.68), 0.22, "#e6ecff");
  disc(pen, Pos, 0.45, colour);
  disc(pen, Pos, 0.3, night);
  if (HP === maxHP) disc(pen, Pos, 0.19, colour);
  if (shielded) ring(pen, Pos, 0.66, 0.05, "#bdf4ffc0");
}

/** @type {(pen: Pen, player: Player, colour: string) => void} */
export function drawName(pen, { Pos, Name }, colour) {
  pen.save();
  pen.translate(Pos.X, Pos.Y - 0.95);
  pen.scale(1 / 32, 1 / 32); // browsers draw a font badly whose size is under a pixel
  pen.font = "600 14px system-ui, sans-serif";
  pen.textAlign = "center";
  pen.fillStyle = colour;
  pen.fillText(Name, 0, 0);
  pen.restore();
}
