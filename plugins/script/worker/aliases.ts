// Where OpenCode's documentation spells a thing differently from OpenCode itself, both spellings work.
import { section, type Members } from "./context.ts"
import type { Plugin } from "./plugin.ts"

interface Listed {
  data: { state: { status: string } }[]
}

export function addAliases(context: Members, plugin: Plugin): void {
  const session = section(context, "session")
  const command = session.command as (input: Members, options?: unknown) => unknown
  session.rename = session.update
  session.command = ({ command: name, arguments: text = "", ...input }: Members, options?: unknown) =>
    command({ name, text, ...input }, options)

  // It is not enumerable, so that the list still equals OpenCode's.
  section(context, "plugin").list = () =>
    plugin.flavour.lift(async (caller) => {
      const listed = await plugin.call<Listed>("plugin.list", {}, caller)
      for (const item of listed.data) Object.defineProperty(item, "status", { value: item.state.status })
      return listed
    })
}
