// Loaded into each Node.js process of a run that no tracer follows. It reports the two ways in which
// JavaScript gets at git's index and refs: their files, and other programs.
"use strict";

const childProcess = require("node:child_process");
const fs = require("node:fs");

const GIT_STATE = /(^|\/)\.git\/(?!$|info\/exclude$|config$)/;
const READERS = "access copyFile cp createReadStream exists lstat open opendir readdir readFile stat";
const { closeSync, constants, openSync, writeSync } = fs;
const report = process.env.EB_DAEMON_REPORT;

/** An entry as `journal.py` writes them. `command` is `null` for the start of a process. */
function note(command) {
  try {
    const descriptor = openSync(report, constants.O_WRONLY | constants.O_APPEND);
    writeSync(descriptor, ["0", "node", JSON.stringify(command), "", "1", "0", "", "", "", ""].join("\0"));
    closeSync(descriptor);
  } catch {
    // The run is over, and this process has outlived it.
  }
}

function noteCommand(argv, cwd, variables) {
  const options = variables.EB_DAEMON_REPORT === report ? variables.NODE_OPTIONS : "";
  note({ argv: argv.map(String), cwd: String(cwd ?? process.cwd()), options: options ?? "" });
}

function before(owner, name, look) {
  if (typeof owner[name] !== "function") return;
  owner[name] = new Proxy(owner[name], {
    apply(original, self, given) {
      try {
        look(...given);
      } catch {
        noteCommand(["unknown"], "/", {}); // The original will complain of its arguments.
      }
      return Reflect.apply(original, self, given);
    },
  });
}

function lookAtPath(path) {
  if (GIT_STATE.test(String(path))) noteCommand(["git"], "/", {});
}

function lookAtWait(file, given, options, shell) {
  const [words, settings] = Array.isArray(given) ? [given, options ?? {}] : [[], given ?? options ?? {}];
  const argv = shell || settings.shell ? ["sh", "-c", [file, ...words].join(" ")] : [file, ...words];
  noteCommand(argv, settings.cwd, settings.env ?? process.env);
}

if (report) {
  note(null);
  for (const name of READERS.split(" ")) {
    before(fs, name, lookAtPath);
    before(fs, `${name}Sync`, lookAtPath);
    before(fs.promises, name, lookAtPath);
  }
  before(childProcess.ChildProcess.prototype, "spawn", ({ file, args, cwd, envPairs }) => {
    const variables = Object.fromEntries(envPairs.map((pair) => pair.split(/=(.*)/s, 2)));
    noteCommand([file, ...args.slice(1)], cwd, variables);
  });
  before(childProcess, "spawnSync", (file, given, options) => lookAtWait(file, given, options));
  before(childProcess, "execFileSync", (file, given, options) => lookAtWait(file, given, options));
  before(childProcess, "execSync", (text, options) => lookAtWait(text, [], options, true));
  require("node:module").syncBuiltinESMExports();
}
