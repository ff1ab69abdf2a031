// Writes which calls of the client are served. Each is made on a session that does not exist.
const members: string[] = await Bun.file("members.json").json()

export default async (input: any) => {
  const found: Record<string, boolean> = {}
  for (const member of members.filter((each) => each.startsWith("client."))) {
    const call = member.split(".").reduce((parent, name) => parent[name], input)
    const answer = await call({ path: { id: "ses_none", messageID: "msg_none", permissionID: "per_none", name: "none" } })
    found[member] = answer.response?.status !== 501
  }
  await Bun.write("v1.json", JSON.stringify(found))
  return {}
}
