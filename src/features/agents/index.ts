import { feature } from "../../api/feature.js";
import type { Definition } from "../../catalogue/pins.js";
import { oncePer } from "../../lib/once-per.js";
import { agentProgram } from "./agent.js";
import { askUser, type BuiltIn, makeOffer, type Offer, subAgents } from "./calls.js";

export { agentProgram, correction, outputInstructions, readOutput } from "./agent.js";
export {
  type AgentRun,
  ASK_USER,
  ask,
  type BuiltIn,
  type BuiltInCall,
  invalidArguments,
  jsonSchemaOf,
  type PinnedAgent,
} from "./calls.js";
export {
  agentChild,
  agentInput,
  type Briefing,
  briefingFact,
  briefingOf,
  checkRoles,
  earlierMessages,
  earlierOf,
  entriesOf,
  inheritedCount,
  inputKey,
  messageFact,
  messageOfFact,
  type Spoken,
  startingMessages,
  threadHistory,
} from "./history.js";
export {
  accountOf,
  answeredError,
  failure,
  outcomeOf,
  resultMessage,
  type Told,
  tellAction,
  tellAnswer,
  tellEnding,
  tellWrites,
  writesUnder,
} from "./results.js";
export { rankTools } from "./tool-search.js";

declare module "../../api/operation.js" {
  interface Services {
    /** In the order that a model sees their tools. A feature adds its own when it opens. */
    builtIns: BuiltIn[];
    offerOf(definition: Definition): Offer;
  }
}

export const agentsFeature = feature({
  open(services) {
    services.builtIns = [askUser, subAgents];
    services.offerOf = oncePer((definition: Definition) => makeOffer(services.builtIns, definition));
  },
  programs: (services) => ({ agent: agentProgram(services) }),
});
