// One connection to a project's daemon.

import { once } from "node:events";
import { createConnection, type Socket } from "node:net";

import { requirePrivate, socketPaths } from "./paths";
import { type Event, OLDEST_VERSION, type Operations, PROTOCOL, type Reply } from "./protocol";

export const NO_DAEMON = "No daemon is running.";
export const STOPPED = "The daemon has stopped.";
const PATIENCE_SECONDS = 5;

interface Waiter {
  resolve(result: unknown): void;
  reject(error: Error): void;
}

export class Connection {
  onEvent?: (event: Event) => void;
  /** Gives the reason, once the connection has ended. */
  readonly closed: Promise<Error>;
  private readonly waiters = new Map<number, Waiter>();
  private lastId = 0;
  private fault?: Error;

  private constructor(private readonly socket: Socket) {
    let partial = "";
    socket.setEncoding("utf8").on("data", (chunk: string) => {
      const lines = chunk.split("\n");
      lines[0] = partial + (lines[0] ?? "");
      partial = lines.pop() ?? "";
      try {
        for (const line of lines) this.receive(JSON.parse(line) as Event | Reply);
      } catch {
        this.close(new Error("What listens on the socket does not speak eb-daemon's protocol."));
      }
    });
    socket.on("error", () => this.close());
    this.closed = new Promise((resolve) => {
      socket.on("close", () => {
        const fault = (this.fault ??= new Error(STOPPED));
        for (const waiter of this.waiters.values()) waiter.reject(fault);
        resolve(fault);
      });
    });
  }

  /** A connection to the daemon of `root`, which has just answered. */
  static async open(root: string): Promise<Connection> {
    let fault: unknown;
    for (const path of await socketPaths(root)) {
      let connection: Connection | undefined;
      try {
        await requirePrivate(path);
        const socket = createConnection(path);
        await once(socket, "connect");
        connection = new Connection(socket);
        const { project_root: served, protocol, version } = await connection.ping();
        if (served === root) {
          const isRecent = version.localeCompare(OLDEST_VERSION, "en", { numeric: true }) >= 0;
          if (isRecent && protocol === PROTOCOL) return connection;
          fault ??= new Error(
            `The daemon is version ${version}, which does not fit this extension. ` +
              "Install both from one release, then run: eb-daemon restart",
          );
        }
      } catch (error) {
        const { code } = error as NodeJS.ErrnoException;
        if (code !== "ENOENT" && code !== "ECONNREFUSED") fault ??= error;
      }
      connection?.close();
    }
    throw fault instanceof Error ? fault : new Error(NO_DAEMON);
  }

  call<Op extends keyof Operations>(op: Op, args: Operations[Op][0]): Promise<Operations[Op][1]> {
    return new Promise((resolve, reject) => {
      if (this.fault) throw this.fault;
      this.waiters.set(++this.lastId, { resolve, reject });
      this.socket.write(`${JSON.stringify({ ...args, op, id: this.lastId })}\n`);
    });
  }

  /** Ends the connection unless the daemon answers soon: a frozen one keeps its socket open. */
  async ping(): Promise<Operations["hello"][1]> {
    const timer = setTimeout(() => {
      const silence = `The daemon did not answer within ${PATIENCE_SECONDS} s.`;
      this.close(new Error(`${silence} If it is stuck, run: eb-daemon restart`));
    }, PATIENCE_SECONDS * 1000);
    try {
      return await this.call("hello", {});
    } finally {
      clearTimeout(timer);
    }
  }

  close(fault = new Error(STOPPED)): void {
    this.fault ??= fault;
    this.socket.destroy();
  }

  private receive(message: Event | Reply): void {
    if ("event" in message) {
      this.onEvent?.(message);
    } else if (message.id === null) {
      if (!message.ok) this.close(new Error(message.error.message));
    } else {
      const waiter = this.waiters.get(message.id);
      this.waiters.delete(message.id);
      if (message.ok) {
        waiter?.resolve(message.result);
      } else {
        waiter?.reject(new Error(message.error.message));
      }
    }
  }
}

/** One request on a connection of its own, so that it holds up no other. */
export async function request<Op extends keyof Operations>(
  root: string,
  op: Op,
  args: Operations[Op][0],
): Promise<Operations[Op][1]> {
  const connection = await Connection.open(root);
  try {
    return await connection.call(op, args);
  } finally {
    connection.close();
  }
}
