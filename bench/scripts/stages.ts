// Ten distinct small stages. bench/comparison/src/comparisons/stages.rs has the same ten in Rust.

export interface Call {
  tool: string
  sessionID: string
  agent: string
  messageID: string
  id: string
  input: { path?: string } | null
}

function refuse(isForbidden: boolean | undefined): void {
  if (isForbidden) throw new Error("forbidden")
}

export const stages: ((call: Call) => void)[] = [
  (call) => refuse(call.tool === "write"),
  (call) => {
    if (call.tool === "bash") call.tool = "shell"
  },
  (call) => refuse(call.agent === "plan" && call.tool === "edit"),
  (call) => refuse(call.sessionID === ""),
  (call) => refuse(call.id.length > 128),
  (call) => refuse(!call.messageID.startsWith("msg_")),
  (call) => refuse(call.tool.startsWith("mcp_") && call.agent !== "build"),
  (call) => refuse(typeof call.input !== "object"),
  (call) => refuse(call.input?.path?.endsWith(".env")),
  (call) => refuse(call.tool.endsWith("_unsafe")),
]
