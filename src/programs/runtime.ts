import type { Catalogues } from "../catalogue/catalogue.js";
import type { Limits } from "../domain/limits.js";
import type { Gate } from "../gate/gate.js";
import type { Store } from "../store/store.js";

/** What every program is built from. */
export interface Runtime {
  gate: Gate;
  catalogues: Catalogues;
  store: Store;
  limits: Limits;
}
