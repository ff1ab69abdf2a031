// Errors in both directions.
import { inspect } from "node:util"
import type { ErrorKind, WireError } from "./types.ts"

/** A failure in the host's own form. It came from the host, or it goes to the host with its type unchanged. */
export class HostError extends Error {
  readonly type: ErrorKind
  readonly plugin: string | undefined
  readonly data: unknown
  /** Lets an Effect plugin catch a refusal as it would in OpenCode. */
  readonly _tag: string

  constructor({ type, message, plugin, data }: WireError) {
    super(message)
    this.type = type
    this.plugin = plugin
    this.data = data
    this._tag = type === "rejected" ? "Tool.Error" : "HostError"
  }
}

const field = (value: unknown, name: string): unknown => (value as Record<string, unknown> | null | undefined)?.[name]

export function messageOf(error: unknown): string {
  const message = typeof error === "string" ? error : field(error, "message")
  return typeof message === "string" && message ? message : inspect(error)
}

/** The message and where it arose, without the frames of the worker and of Bun. */
export function describe(error: unknown): string {
  const parts = field(error, "errors")
  if (Array.isArray(parts) && parts.length > 0) return parts.map(describe).join("\n")
  const position = field(error, "position") as { file: string; line: number; column: number } | null | undefined
  if (position?.file) return `${position.file}:${position.line}:${position.column}: ${messageOf(error)}`
  const isThePlugins = (line: string): boolean => /^\s+at .*\//.test(line) && !line.includes(import.meta.path)
  return [messageOf(error), ...String(field(error, "stack")).split("\n").filter(isThePlugins)].join("\n")
}

/** `Tool.Error` is known by its tag, since loading its class would load all of Effect's Schema. */
export function toWire(error: unknown): WireError {
  if (error instanceof HostError)
    return { type: error.type, message: error.message, plugin: error.plugin, data: error.data }
  if (field(error, "_tag") !== "Tool.Error") return { type: "errored", message: messageOf(error) }
  const metadata = field(error, "metadata")
  return { type: "rejected", message: messageOf(error), data: metadata ? { metadata } : undefined }
}

/** For failures that crash a plugin, where the operator needs the stack. */
export const withStack = (error: unknown, data?: unknown): HostError =>
  new HostError({ type: "errored", message: describe(error), data })
