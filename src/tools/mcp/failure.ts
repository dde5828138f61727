import {
  INVALID_PARAMS,
  InsufficientScopeError,
  METHOD_NOT_FOUND,
  ProtocolError,
  SdkHttpError,
} from "@modelcontextprotocol/client";
import { couldNotConnect, isRefusingStatus, networkCauseOf } from "../http/failure.js";
import { blamesOutput } from "./result.js";

export function httpStatusOf(error: unknown): number | undefined {
  if (error instanceof InsufficientScopeError) return 403;
  return error instanceof SdkHttpError ? error.status : undefined;
}

/** Whether a request's error proves that the server did not run it. */
export function isRefusal(error: unknown): boolean {
  const status = httpStatusOf(error);
  if (status !== undefined) return isRefusingStatus(status);
  if (!(error instanceof ProtocolError)) return couldNotConnect(error);
  return error.code === METHOD_NOT_FOUND || (error.code === INVALID_PARAMS && !blamesOutput(error.message));
}

export function causeOf(error: unknown): string {
  if (error instanceof SdkHttpError) {
    return `it answered HTTP ${error.status}: ${error.message.replace("Error POSTing to endpoint: ", "")}`;
  }
  return networkCauseOf(error);
}
