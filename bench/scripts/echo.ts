// The least that a worker could do: it parses each line from the socket on its standard input, and writes it back. All
// that came in one read go out in one write.
let unfinished = ""

await Bun.connect({
  fd: 0,
  socket: {
    data(socket, bytes: Buffer): void {
      const lines = (unfinished + bytes.toString()).split("\n")
      unfinished = lines.pop() ?? ""
      let answers = ""
      for (const line of lines) answers += `${JSON.stringify(JSON.parse(line))}\n`
      socket.write(answers)
    },
    close: () => process.exit(0),
  },
})
