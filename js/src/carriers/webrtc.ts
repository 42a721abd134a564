import { CloseCode, ConnectionError, messageOf } from "../errors.js";
import { binary, ignore, type Socket } from "./socket.js";

export interface WebRTCAddress {
  readonly ip: string;
  readonly port: number;
  /** The SHA-256 of the server's certificate, in hex. */
  readonly hash: string;
}

export function parseWebRTCAddress(address: string): WebRTCAddress {
  const pattern = /^webrtc:\/\/(?:(\d+(?:\.\d+){3})|\[([\da-f:.]+)\]):(\d{1,5})#([\da-f]{64})$/i;
  const [, ip4, ip6, port, hash] = pattern.exec(address) ?? [];
  const ip = ip4 ?? ip6;
  if (!ip || !hash || Number(port) > 0xffff) {
    throw new TypeError(`${JSON.stringify(address)} is not webrtc://IP:PORT#HASH, as Gateway.Addr gives it`);
  }
  return { ip, port: Number(port), hash };
}

export function openWebRTC(address: WebRTCAddress): Socket {
  if (!globalThis.RTCPeerConnection) {
    throw new ConnectionError(CloseCode.Unsupported, "there is no WebRTC here: add a ws:// or wss:// address");
  }
  const peer = new RTCPeerConnection();
  const reliable = peer.createDataChannel("", { negotiated: true, ordered: false, id: 0 });
  const unreliable = peer.createDataChannel("", { negotiated: true, ordered: false, id: 1, maxRetransmits: 0 });
  const channelFor = (isReliable: boolean) => (isReliable ? reliable : unreliable);
  const socket: Socket = {
    carrier: "webrtc",
    onOpen: ignore,
    onMessage: ignore,
    onClose: ignore,
    send: (message, isReliable) => channelFor(isReliable).send(message),
    buffered: (isReliable) => channelFor(isReliable).bufferedAmount,
    close: () => peer.close(),
  };
  let opened = 0;
  for (const channel of [reliable, unreliable]) {
    channel.binaryType = "arraybuffer";
    channel.onopen = () => {
      opened++;
      if (opened === 2) socket.onOpen();
    };
    channel.onmessage = (event) => socket.onMessage(binary(event.data));
    channel.onclose = () => socket.onClose("a data channel closed");
  }
  peer.onconnectionstatechange = () => {
    if (peer.connectionState === "failed") socket.onClose("WebRTC failed");
  };
  negotiate(peer, address).catch((error) => socket.onClose(messageOf(error)));
  return socket;
}

/** There is no signalling: the page makes up the answer that the server would have given. */
async function negotiate(peer: RTCPeerConnection, address: WebRTCAddress): Promise<void> {
  const offer = await peer.createOffer();
  await peer.setLocalDescription(offer);
  await peer.setRemoteDescription({ type: "answer", sdp: answerTo(offer.sdp ?? "", address) });
}

function answerTo(offer: string, { ip, port, hash }: WebRTCAddress): string {
  const attribute = (key: string) => new RegExp(`^a=${key}:(\\S+)`, "m").exec(offer)?.[1];
  const mid = attribute("mid");
  const random = btoa(String.fromCharCode(...crypto.getRandomValues(new Uint8Array(18))));
  const name = random + attribute("ice-pwd");
  const host = `IN ${ip.includes(":") ? "IP6" : "IP4"} ${ip}`;
  const lines = [
    "v=0",
    `o=- 0 0 ${host}`,
    "s=-",
    "t=0 0",
    "a=ice-lite",
    `a=group:BUNDLE ${mid}`,
    `m=application ${port} UDP/DTLS/SCTP webrtc-datachannel`,
    `c=${host}`,
    `a=mid:${mid}`,
    `a=ice-ufrag:${name}`,
    `a=ice-pwd:${name}`,
    `a=fingerprint:sha-256 ${hash.toUpperCase().match(/../g)?.join(":")}`,
    "a=setup:passive",
    "a=sctp-port:5000",
    "a=max-message-size:1200",
    `a=candidate:1 1 udp 2130706431 ${ip} ${port} typ host`,
    "a=end-of-candidates",
  ];
  return `${lines.join("\r\n")}\r\n`;
}
