// The event of `tool.execute.after`, whose `error` is an Error to plugins.
import { messageOf } from "../errors.ts"
import type { Shape } from "./run.ts"

interface ToolError {
  message: string
  metadata?: unknown
}

export const outcomeShape: Shape = (event) => {
  const sent = event.error as ToolError | undefined
  if (sent)
    event.error = Object.assign(
      new Error(sent.message),
      { _tag: "Tool.Error" },
      sent.metadata ? { metadata: sent.metadata } : {},
    )
  return () => {
    const error = event.error as ToolError | undefined
    if (!error) return event
    const message = error.message === sent?.message ? error.message : undefined
    return { ...event, error: { message: message ?? messageOf(error), metadata: error.metadata } }
  }
}
