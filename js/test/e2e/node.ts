import { WebSocket } from "ws";
import { play } from "./main.js";

await play(process.argv[2] ?? "", { WebSocket });
