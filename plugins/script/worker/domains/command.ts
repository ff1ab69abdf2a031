import type { Domain } from "./mod.ts"

export const command: Domain = {
  editor: (drafts, plugin) => ({
    add: (definition: unknown) => drafts.table().add(plugin.exportFields(definition, "execute")),
  }),
}
