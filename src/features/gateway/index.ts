import { feature } from "../../api/feature.js";
import type { ConfigSection } from "../../catalogue/config.js";
import { gatewaySchema } from "./contract.js";
import { deleteWrapper, listWrappers } from "./wrappers.js";

export { errorAnswer } from "./answers.js";
export { Gateway } from "./gateway.js";
export { clientOf, type GatewayCall } from "./offers.js";
export { connectWrapper } from "./wrapper-link.js";
export { putWrapperRecord, WRAPPER_ROLES } from "./wrappers.js";

const section = {
  shape: { gateway: gatewaySchema.prefault({}).describe("What MCP clients may call.") },
  names: ({ gateway }) => ({ wrappers: gatewaySchema.safeParse(gateway).data?.wrappers }),
} satisfies ConfigSection;

declare module "../../catalogue/config.js" {
  interface Config extends ValuesOf<typeof section> {}
}

export const gatewayFeature = feature({
  config: section,
  operations: { "wrappers.list": listWrappers, "wrappers.delete": deleteWrapper },
});
