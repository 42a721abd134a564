// Plays one scenario against a stage of js/e2e, and reports to it.
import type { ConnectOptions } from "farcall";
import * as features from "./features.js";
import * as network from "./network.js";
import { check, type Setting, Stage } from "./stage.js";
import * as world from "./world.js";

const scenarios: Record<string, (stage: Stage) => Promise<void>> = { ...features, ...network, ...world };

export async function play(origin: string, options: ConnectOptions): Promise<void> {
  let verdict = "ok";
  try {
    const response = await fetch(`${origin}/setting`);
    const setting: Omit<Setting, "control"> & { scenario: string } = await response.json();
    const scenario = scenarios[setting.scenario];
    check(scenario, `there is no scenario ${setting.scenario}`);
    await scenario(new Stage({ ...setting, control: `${origin}/order` }, options));
  } catch (error) {
    verdict = `${error}\n${error instanceof Error ? error.stack : ""}`;
  }
  await fetch(`${origin}/verdict`, { method: "POST", body: verdict });
}
