// The domains whose entries are a few functions that the host calls.
import type { Domain } from "./mod.ts"

function ofFunctions(functions: string[], hasDefault: boolean): Domain {
  return {
    editor: (drafts, plugin) => ({
      add: (definition: unknown) => drafts.table().add(plugin.exportFields(definition, ...functions)),
      ...(hasDefault && { default: drafts.choice("default") }),
    }),
  }
}

export const vcs: Domain = ofFunctions(["info", "base", "branches", "status", "diff"], true)
export const websearch: Domain = ofFunctions(["execute"], true)
export const worktree: Domain = ofFunctions(["create", "remove", "list"], false)
