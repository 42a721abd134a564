import assert from "node:assert/strict";
import { test } from "node:test";
import { CloseCode } from "../src/index.js";
import { parseReferral } from "../src/referral.js";
import { tableAfter } from "./support.js";

test("a client goes only where wire-rooms.md says", () => {
  const rows = tableAfter("wire-rooms.md", "## Rooms on other servers");
  assert.ok(rows.length > 15);
  for (const row of rows) {
    const [from = "", address = "", followed] = row.map((cell) =>
      cell.replaceAll("`", "").replace("PIN", "5a".repeat(32)),
    );
    const parse = () => parseReferral(`${address} farcall-ticket.T more`, from);
    if (followed === "yes") assert.deepEqual(parse(), { address, ticket: "farcall-ticket.T" });
    else assert.throws(parse, { code: CloseCode.Protocol }, address);
  }
  assert.throws(() => parseReferral("wss://example.com/ password", "wss://example.com/"), /no ticket/);
});
