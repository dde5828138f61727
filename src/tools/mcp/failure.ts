import {
  INVALID_PARAMS,
  InsufficientScopeError,
  METHOD_NOT_FOUND,
  ProtocolError,
  SdkHttpError,
} from "@modelcontextprotocol/client";
import { messageOf } from "../../domain/errors.js";
import { blamesOutput } from "./result.js";

export function httpStatusOf(error: unknown): number | undefined {
  if (error instanceof InsufficientScopeError) return 403;
  return error instanceof SdkHttpError ? error.status : undefined;
}

/** Whether a request's error proves that the server did not run it. */
export function isRefusal(error: unknown): boolean {
  const status = httpStatusOf(error);
  if (status !== undefined) return status >= 400 && status < 500 && status !== 408;
  if (!(error instanceof ProtocolError)) return couldNotConnect(error);
  return error.code === METHOD_NOT_FOUND || (error.code === INVALID_PARAMS && !blamesOutput(error.message));
}

export function couldNotConnect(error: unknown): boolean {
  if (error instanceof AggregateError) return error.errors.every(couldNotConnect); // One for each address of the host.
  if (!(error instanceof Error)) return false;
  const { syscall, code, cause } = error as NodeJS.ErrnoException;
  return (
    syscall === "connect" || syscall === "getaddrinfo" || code === "UND_ERR_CONNECT_TIMEOUT" || couldNotConnect(cause)
  );
}

export function causeOf(error: unknown): string {
  if (error instanceof SdkHttpError) {
    return `it answered HTTP ${error.status}: ${error.message.replace("Error POSTing to endpoint: ", "")}`;
  }
  if (error instanceof AggregateError) return causeOf(error.errors[0]);
  // "fetch failed" says nothing; its cause does.
  return error instanceof TypeError && error.cause ? causeOf(error.cause) : messageOf(error);
}
