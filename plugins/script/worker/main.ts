// The worker's entry: what the host may call, and how the process ends.
import { exitWithCause } from "./shared-file.ts"
import { describe } from "./errors.ts"
import { runHooks } from "./hooks/run.ts"
import { connect, running } from "./link.ts"
import { importPlugin, pluginNumbered } from "./load.ts"
import { prepareForSigterm } from "./signals.ts"
import { decode, exported } from "./values.ts"

process.on("uncaughtException", (error) => exitWithCause(`an uncaught exception: ${describe(error)}`))
process.on("unhandledRejection", (reason) => console.error(`unhandled rejection: ${describe(reason)}`))
const ownExitHandlers = process.listenerCount("exit")

await connect((frame, task) => {
  if (frame.target.startsWith("hook ")) return runHooks(frame, task)
  const [method, ...words] = frame.target.split(" ")
  const [subject = 0, depth = 0] = words.map(Number)
  switch (method) {
    case "fn":
    case "transform":
      task.depth = depth
      task.inputText = frame.body
      return exported(subject).invoke(decode(frame), task)
    case "import":
      return importPlugin(subject, decode(frame), task)
    case "setup":
      return pluginNumbered(subject).start(decode(frame), task)
    case "stop":
      return pluginNumbered(subject).stop(task)
    case "probe":
      return running.get(subject)?.progress()
    case "ending":
      return prepareForSigterm(ownExitHandlers)
    case "ping":
      return undefined
    default:
      throw new Error(`the worker has no method "${method}"`)
  }
})
