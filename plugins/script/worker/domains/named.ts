// Plugins see references and MCP servers as values under a name. In the host, each is a row with the name and the value.
import type { Drafts } from "../drafts.ts"
import type { Callback } from "../plugin.ts"
import type { Domain } from "./mod.ts"

type Row = Record<string, unknown>

function byName(drafts: Drafts, field: string): Record<"list" | "get" | "set" | "update" | "remove", unknown> {
  const table = drafts.table<Row>()
  return {
    list: () => table.list().map((row) => [row.name, row[field]]),
    get: (name: string) => table.get(name)?.[field],
    set: (name: string, value: unknown) => table.add({ name, [field]: value }),
    update: (name: string, edit: Callback) => table.update(name, (row) => edit((row as Row)[field])),
    remove: table.remove,
  }
}

export const mcp: Domain = { editor: (drafts) => byName(drafts, "config") }

export const reference: Domain = {
  editor(drafts) {
    const { list, get, set, remove } = byName(drafts, "source")
    return { list, get, add: set, remove }
  },
}
