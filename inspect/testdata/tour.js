// Uses the page as a person would, and writes what it saw into an attribute.

const all = selector => [...document.querySelectorAll(selector)];
const text = selector => all(selector).map(element => element.textContent).join("|");
const press = key => document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
const pause = ms => new Promise(resolve => setTimeout(resolve, ms));

function enter(id, value) {
  const input = document.getElementById(id);
  input.value = value;
  input.dispatchEvent(new Event("input", { bubbles: true }));
}

async function see(selector, wanted = "") {
  for (let tries = 0; !text(selector) || !text(selector).includes(wanted); tries++) {
    if (tries === 100) throw new Error(`no "${wanted}" in ${selector}; the page says: ${text("#alert, main")}`);
    await pause(50);
  }
  seen.Injected += all("body img, body b").length;
  return text(selector);
}

const seen = { Injected: 0, Problems: [] };
addEventListener("error", event => seen.Problems.push(event.message));
addEventListener("unhandledrejection", event => seen.Problems.push(String(event.reason)));
addEventListener("securitypolicyviolation", event => seen.Problems.push(event.violatedDirective));

try {
  await see("tbody", "ada");
  press("j");
  press("j");
  seen.Connection = await see("aside h2", "<img");
  await pause(1500);
  seen.Kept = document.activeElement.matches("tr.selected .pick");

  press("/");
  enter("filter", "<b>nobody</b>");
  seen.Empty = await see(".empty");
  press("Escape");

  press("2");
  await see("tbody", "Fail");
  all("tbody tr").find(row => /Fail.*in/.test(row.textContent)).lastChild.click();
  seen.Call = await see("aside", "Last error");

  press("3");
  seen.Traffic = await see("tbody td:first-child", "Speed");

  press("4");
  await see("tbody", "Crate");
  press("j");
  seen.Node = await see("aside", "condition");
  enter("client", all("option").find(option => option.textContent.includes("owner")).value);
  await see(".field:nth-of-type(2)", "delivered");
  press("ArrowLeft");
  seen.Collapsed = await see("tbody", "+1");
  seen.Fragment = location.hash;

  location.hash = "view=calls&sort=<b>bad</b>";
  seen.Alert = await see("#alert");
} catch (error) {
  seen.Problems.push(error.message);
}
document.documentElement.dataset.seen = encodeURIComponent(JSON.stringify(seen));
