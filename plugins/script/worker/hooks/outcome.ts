// The event of `tool.execute.after`, whose `error` is an Error to plugins.
import { messageOf } from "../errors.ts"
import type { ToolError } from "../types.ts"
import type { Shape } from "./run.ts"

export const outcomeShape: Shape = (event) => {
  const sent = event.error as ToolError | undefined
  if (sent) {
    const fields = sent.metadata ? { metadata: sent.metadata } : {}
    event.error = Object.assign(new Error(sent.message), { _tag: "Tool.Error" }, fields)
  }
  return () => {
    const error = event.error as ToolError | undefined
    if (!error) return event
    // `messageOf` would put a description in place of an empty message.
    const message = sent && error.message === sent.message ? sent.message : messageOf(error)
    return { ...event, error: { message, metadata: error.metadata } }
  }
}
