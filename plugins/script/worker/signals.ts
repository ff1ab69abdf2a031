// Letting a plugin's own handlers run when the host ends this worker, so that exporters can flush.

/** The status that a shell reports for a process that SIGTERM ended. */
const TERMINATED = 143

/**
 * Says whether a plugin wants to run code at the end. Only then does the host send SIGTERM and wait.
 * `ownExitHandlers` is how many handlers of "exit" the worker has for itself.
 */
export function prepareForSigterm(ownExitHandlers: number): boolean {
  if (process.listenerCount("SIGTERM") > 0) return true
  if (process.listenerCount("exit") <= ownExitHandlers) return false
  // A signal that nobody handles would skip the handlers of "exit".
  process.once("SIGTERM", () => process.exit(TERMINATED))
  return true
}
