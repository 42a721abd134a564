import { WebSocket } from "ws";
import { play } from "./main.js";

// Node has a WebSocket of its own from version 22.
await play(process.argv[2] ?? "", "WebSocket" in globalThis ? {} : { WebSocket });
