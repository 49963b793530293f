// The manual's pages, and a reader who follows one from top to bottom in an empty folder.
//
// A block of code is treated by its language:
//
//   sh       is run by bash, and must succeed. Its variables last for the page.
//   console  is the same for the lines after "$ ", which must print the other lines.
//   js       is run in the browser, with Tidegate, client, url and token defined.
//   yaml     must pass `tidegate config check`.
//   json     must parse.
//
// A block with `tidegate serve` replaces the running server. Until there is one, a server without settings runs.
// A comment on the line before a block, which readers do not see, changes its treatment:
//
//   <!-- run: save FILE -->           It is written to that file.
//   <!-- run: background -->          It is left running, and must not fail.
//   <!-- run: output -->              Earlier blocks must print these lines.
//   <!-- run: elsewhere, in TEST -->  Another test runs it.
//   <!-- run: never, since REASON --> It cannot run here.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { mkdir, mkdtemp, readFile, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";

import { binary, freePort, root } from "../../../js-client/test/support/server.js";
import { eventually, openPage } from "./browser.js";

/** The paths of the manual's pages, from the repository's root. */
export const pages = ["README.md", ...readdirSync(join(root, "docs"), { recursive: true }).filter((name) => name.endsWith(".md")).map((name) => `docs/${name}`)];

export const read = (path) => readFileSync(join(root, path), "utf8");

export function blocksOf(path) {
  const found = read(path).matchAll(/^(?:<!-- run: (\w+),? ?(.*?) -->\n)?```(\w*)\n([^]*?)^```/gm);
  return [...found].map(([, mark, argument, language, code]) => ({ mark, argument, language, code }));
}

/** Hides what differs from run to run: times, and the ids in cursors. */
const steady = (text) => text.replace(/\b\d{13}\b/g, "TIME").replace(/\b[\da-f]{16}-/g, "ID-");

export class Reader {
  #t;
  #folder;
  #env;
  #ports;
  #server;
  #page;
  #shells = [];
  #printed = "";

  /** Returns a reader whose processes and folder end with the test. */
  static async start(t) {
    const reader = new Reader();
    await reader.#prepare(t);
    return reader;
  }

  async #prepare(t) {
    this.#t = t;
    const folder = (this.#folder = await mkdtemp(join(tmpdir(), "tidegate-manual-")));
    t.after(async () => {
      await Promise.all([this.#server, ...this.#shells].map((shell) => shell?.stop()));
      await rm(folder, { recursive: true, force: true });
    });
    this.#ports = { 8080: await freePort(), 3000: await freePort(), 4000: await freePort(), 1883: await freePort() };
    await mkdir(join(folder, "bin"));
    await symlink(await binary(), join(folder, "bin", "tidegate"));
    await symlink(join(root, "node_modules"), join(folder, "node_modules"));
    await writeFile(join(folder, ".curlrc"), "fail-with-body\nsilent\nshow-error\n");
    this.#env = {
      ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(TIDEGATE|NODE_TEST)_/.test(name))),
      PATH: [join(folder, "bin"), join(root, ".tools/python/bin"), process.env.PATH].join(delimiter), // see `make python`
      CURL_HOME: folder,
      NODE_OPTIONS: globalThis.WebSocket ? "" : "--experimental-websocket",
      TIDEGATE_LISTEN: this.localize("127.0.0.1:8080"),
      no_proxy: "127.0.0.1",
    };
  }

  /** Puts free ports in place of the manual's. */
  localize(text) {
    return text.replace(/\b(8080|3000|4000|1883)\b/g, (port) => this.#ports[port]);
  }

  /** Does what a block says, and fails if that does not work. */
  async follow({ mark, argument, language, code }) {
    code = this.localize(code);
    assert.ok([undefined, "save", "background", "output", "elsewhere", "never"].includes(mark), `unknown mark ${mark}`);
    if (mark === "elsewhere") assert.ok(read(argument.replace("in ", "")));
    if (mark === "elsewhere" || mark === "never") return;

    if (language === "yaml") await this.#checkSettings(code);
    if (mark === "save") await this.#save(argument, code);
    else if (mark === "output") await this.#expect(code);
    else if (language === "sh") await this.#type(code, mark);
    else if (language === "console") await this.#converse(code, mark);
    else if (language === "js") await this.#evaluate(code);
    else if (language === "json") JSON.parse(code);
    else assert.ok(["yaml", ""].includes(language), `nothing runs this block, so mark it:\n${code}`);

    for (const shell of this.#shells) assert.ok(!shell.process.exitCode, shell.report());
  }

  /** Runs commands to their end, and returns what they printed. */
  async run(code) {
    const shell = this.#bash(`${code}\nenv -0 > .env`);
    this.#shells.push(shell);
    const [status] = await shell.closed;
    assert.equal(status, 0, shell.report());
    const variables = (await readFile(join(this.#folder, ".env"), "utf8")).split("\0").filter(Boolean);
    this.#env = Object.fromEntries(variables.map((variable) => variable.split(/=(.*)/s, 2)));
    return shell.output;
  }

  async stopServer() {
    await this.#server?.stop();
  }

  async #save(name, text) {
    await mkdir(dirname(join(this.#folder, name)), { recursive: true });
    await writeFile(join(this.#folder, name), text);
  }

  async #checkSettings(yaml) {
    await this.#save(".checked.yaml", yaml);
    await this.run("KAFKA_PASSWORD=secret tidegate config check .checked.yaml");
  }

  async #type(code, mark) {
    if (/^[^#\n]*tidegate serve/m.test(code)) return this.#serve(code);
    if (!this.#server) await this.#serve("tidegate serve");
    if (mark === "background") this.#shells.push(this.#bash(`set +e\n${code}`)); // a loop outlives a restart, as in a terminal
    else await this.run(code);
  }

  async #serve(code) {
    await this.stopServer();
    const server = (this.#server = this.#bash(code));
    await eventually(async () => server.process.exitCode !== null || assert.ok((await fetch(this.localize("http://127.0.0.1:8080/readyz"))).ok));
    assert.equal(server.process.exitCode, null, server.report());
  }

  async #converse(session, mark) {
    for (const [, command, answer] of session.matchAll(/^\$ (.*<<'END'\n[^]*?^END|.*)\n((?:(?!\$ ).*\n)*)/gm)) {
      this.#printed = "";
      await this.#type(answer.startsWith('{"error"') ? `! ${command}` : command, mark);
      await this.#expect(answer);
    }
  }

  async #expect(lines) {
    for (const line of steady(lines).split("\n")) {
      await eventually(() => assert.ok(steady(this.#printed).includes(line), `want ${line}\nin ${this.#printed}`));
    }
  }

  async #evaluate(code) {
    await this.#type("ADMIN_TOKEN=$(tidegate token --user alice --admin)");
    const url = this.localize("http://127.0.0.1:8080");
    this.#page ??= await openPage(this.#t, `${url}/healthz`);
    await this.#page.evaluate(`(async () => {
      const { Tidegate } = await import("/sdk/tidegate.js");
      const url = "${url}", token = "${this.#env.ADMIN_TOKEN}", client = new Tidegate({ url, token });
      { ${code} }
    })()`);
  }

  /** Starts bash in a process group of its own, so that stopping it stops what it started. */
  #bash(code) {
    const child = spawn("bash", ["-aeo", "pipefail", "-c", code], { cwd: this.#folder, env: this.#env, detached: true, stdio: ["ignore", "pipe", "pipe"] });
    const kill = () => child.exitCode === null && child.signalCode === null && process.kill(-child.pid, "SIGKILL");
    process.once("exit", kill);
    const shell = {
      process: child,
      output: "",
      closed: once(child, "close").finally(() => process.off("exit", kill)),
      report: () => `${code}\nprinted:\n${shell.output}`,
      async stop() {
        kill();
        await shell.closed;
      },
    };
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding("utf8").on("data", (text) => {
        shell.output += text;
        this.#printed += text;
      });
    }
    return shell;
  }
}
