// Permission requests and rules in v1's shapes.
import type { Permission } from "@opencode-ai/sdk"
import type { Evaluation } from "../types.ts"
import type { Bridge } from "./bridge.ts"
import { v1Tool, type Fields } from "./names.ts"

/** An evaluation, or the request that asks the user about it. */
export interface Check extends Pick<Evaluation, "sessionID" | "action" | "resources" | "metadata" | "source"> {
  id?: string
  save?: string[]
}

/** OpenCode 1 has had two shapes, one with `type` and `pattern` and one with `permission` and `patterns`. This is both. */
export function toPermission({ id, sessionID, action, resources, save, metadata, source }: Check): Permission & Fields {
  const [type, title] = [v1Tool(action), resources.join("\n")]
  const tool = { messageID: source?.messageID ?? "", callID: source?.id }
  const about = { bash: { command: title }, read: { filePath: title }, edit: { filePath: title } }[type]
  return {
    id: id ?? `per_${source?.id ?? sessionID}`,
    sessionID,
    ...tool,
    title,
    time: { created: Date.now() },
    type,
    pattern: resources,
    permission: type,
    patterns: resources,
    always: save ?? resources,
    tool,
    metadata: { ...about, ...metadata },
  }
}

/** What `tools`, `permission` and v2's `permissions` say in a config or an agent, as one v1 `permission`. */
export const permissionOf = (bridge: Bridge, { tools, permission, permissions }: Fields): Promise<Fields> =>
  bridge.call("v1.permission", { tools, permission, permissions })
