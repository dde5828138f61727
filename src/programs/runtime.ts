import type { Catalogues } from "../catalogue/catalogue.js";
import type { Ambient } from "../domain/ambient.js";
import type { Limits } from "../domain/limits.js";
import type { Gate } from "../gate/gate.js";
import type { Store } from "../store/store.js";

/** What every program is built from. */
export interface Runtime {
  ambient: Ambient;
  gate: Gate;
  catalogues: Catalogues;
  store: Store;
  limits: Limits;
}
