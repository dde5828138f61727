import { feature, group } from "../../api/feature.js";
import { signInOperations } from "./operations.js";

export const signInsFeature = feature({ operations: group("signIns", signInOperations) });
