import { configFor } from "../sides/onceover-config.mjs";
import { options } from "./options.mjs";

export default configFor(options);
