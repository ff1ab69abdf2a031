// An MCP server on the official SDK. With a port as its argument it serves streamable HTTP, and otherwise stdio.
import { spawn } from "node:child_process"
import { randomUUID } from "node:crypto"
import { writeFileSync } from "node:fs"
import { createServer } from "node:http"
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js"
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js"
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js"
import { z } from "zod"

const text = (value) => ({ content: [{ type: "text", text: String(value) }] })

function make() {
  const server = new McpServer({ name: "test", version: "1" })
  const tool = (name, run, more) => server.registerTool(name, { description: name, ...more }, run)
  tool("add", ({ a, b }) => ({ ...text(a + b), structuredContent: { sum: a + b } }), {
    inputSchema: { a: z.number(), b: z.number() },
    outputSchema: { sum: z.number() },
  })
  tool("draw", () => ({ content: [{ type: "image", data: "AAAA", mimeType: "image/png" }] }))
  tool("refuse", () => ({ ...text("not today"), isError: true }))
  tool("grow", () => (tool("extra", () => text("new")), text("grown")))
  tool("wait", ({ signal }) => {
    writeFileSync("waiting", "")
    return new Promise(() => signal.addEventListener("abort", () => writeFileSync("cancelled", "")))
  })
  tool("fork", () => text(`${process.pid} ${spawn("sleep", ["300"], { stdio: "ignore" }).pid} ${process.env.MOOD}`))
  tool("die", () => process.stderr.write("out of cheese\n", () => process.exit(7)) && new Promise(() => {}))
  tool("freeze", () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300_000))
  return server
}

if (process.argv[2] === undefined) await make().connect(new StdioServerTransport())
else {
  const sessions = new Map()
  const http = createServer(async (request, response) => {
    if (request.headers["x-key"] !== "right") return response.writeHead(401, { "www-authenticate": "Bearer" }).end()
    let transport = sessions.get(request.headers["mcp-session-id"])
    if (!transport) {
      transport = new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID, onsessioninitialized: (id) => sessions.set(id, transport) })
      await make().connect(transport)
    }
    await transport.handleRequest(request, response)
  })
  http.listen(Number(process.argv[2]), "127.0.0.1", () => console.log(http.address().port))
}
