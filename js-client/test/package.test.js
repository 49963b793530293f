// The package as its users get it: packed, and installed in a project outside the checkout.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { copyFile, mkdir, mkdtemp, readdir, readFile, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { after, before, test } from "node:test";
import { promisify } from "node:util";
import { gzipSync } from "node:zlib";
import { build, transform } from "esbuild";
import { ownServer, until } from "./support/real.js";
import { mintToken, root, startServer } from "./support/server.js";

const source = join(root, "js-client");
const modules = join(root, "node_modules");
const bun = join(modules, ".bin", "bun");

let project;
let server;

function run(command, args, cwd = project) {
  // The variables of the npm that runs the tests would tie another to this workspace.
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(npm_|NODE_TEST_)/i.test(name)));
  return promisify(execFile)(command, args, { cwd, env, timeout: 60_000 });
}

async function write(name, text) {
  await writeFile(join(project, name), text);
  return name;
}

async function snippets(language) {
  const readme = await readFile(join(source, "README.md"), "utf8");
  const blocks = [...readme.matchAll(new RegExp(`\`\`\`${language}\\n(.*?)\`\`\``, "gs"))].map(([, code]) => code);
  assert.ok(blocks.length);
  return blocks.join("\n");
}

function bundle(contents) {
  const options = { bundle: true, splitting: true, minify: true, format: "esm", external: ["react"], outdir: project, write: false, metafile: true };
  return build({ stdin: { contents, resolveDir: project }, ...options });
}

before(async () => {
  project = await mkdtemp(join(tmpdir(), "tidegate-consumer-"));
  server = await startServer();
  await run("npm", ["pack", "--pack-destination", project], source);
  const [tarball] = await readdir(project);
  await write("package.json", '{"type":"module"}');
  await run("npm", ["install", "--offline", "--no-audit", "--no-fund", `./${tarball}`]);
  assert.deepEqual((await readdir(join(project, "node_modules"))).filter((name) => name[0] !== "."), ["@tidegate"]);

  await mkdir(join(project, "node_modules", "@types"));
  for (const name of ["ws", "react", "react-dom", "@types/ws"]) await symlink(join(modules, name), join(project, "node_modules", name), "junction");
});

after(() => Promise.all([server.stop(), rm(project, { recursive: true })]));

test("it is under 12,000 bytes minified and gzipped, with the React hook, and what loads on first use is bounded too", async (t) => {
  const { outputFiles } = await bundle('export * from "@tidegate/client"; export * from "@tidegate/client/react";');
  const limits = { stdin: 12_000, shared: 5632, reads: 4096, cursor: 1024, ephemerals: 2048, worker: 2816, request: 1024 };
  const sizes = outputFiles.map(({ path, contents }) => [basename(path).match(/^[a-z]+/)[0], gzipSync(contents, { level: 9 }).length]);
  t.diagnostic(sizes.join(" "));
  // Another file would be code that they share, which every page loads too.
  assert.deepEqual(sizes.map(([name]) => name).sort(), Object.keys(limits).sort());
  for (const [name, size] of sizes) assert.ok(size < limits[name], `${name} has ${size} bytes`);
});

test("what a page does not import is left out of its bundle", async () => {
  async function modulesOf(name) {
    const { metafile } = await bundle(`export { ${name} } from "@tidegate/client";`);
    const { inputs } = Object.values(metafile.outputs).find(({ entryPoint }) => entryPoint === "<stdin>");
    return Object.keys(inputs).filter((path) => inputs[path].bytesInOutput).map((path) => basename(path, ".js"));
  }
  assert.deepEqual(await modulesOf("TidegateError"), ["error"]);
  assert.deepEqual(await modulesOf("matches"), ["error", "subject"]);
  const optional = ["react", "node", "cursor", "request", "reads", "deliveries", "http", "listings", "older", "update", "ephemerals", "worker-session", "handler", "jobs", "verdicts", "drops"];
  assert.deepEqual((await modulesOf("Tidegate")).filter((name) => optional.includes(name)), []);
});

test("strict TypeScript gets typed payloads, and no declaration has any", async () => {
  await copyFile(join(source, "test/consumer/typed.ts"), join(project, "typed.ts"));
  await write("readme.ts", `declare const client: import("@tidegate/client").Tidegate;\n${await snippets("ts")}`);
  await write("tsconfig.json", JSON.stringify({ compilerOptions: { strict: true, noEmit: true, module: "nodenext", target: "es2022" } }));
  await run(join(modules, ".bin", "tsc"), []).catch((error) => assert.fail(error.stdout || error));

  const types = join(project, "node_modules/@tidegate/client/types");
  for (const name of await readdir(types)) {
    const code = (await readFile(join(types, name), "utf8")).replace(/\/\*.*?\*\//gs, "");
    assert.doesNotMatch(code, /\bany\b/, name);
  }
});

test("importing and constructing opens nothing, and lets the process exit", async () => {
  const program = `
    import { Tidegate } from "@tidegate/client";
    const WebSocket = class { constructor() { console.log("opened"); } };
    console.log(new Tidegate({ url: "/push", token: () => console.log("asked"), WebSocket }).status.state);`;
  assert.equal((await run(process.execPath, [await write("ssr.js", program)])).stdout, "idle\n");
});

for (const [runtime, command, prelude] of [
  ["Node.js with ws", process.execPath, 'globalThis.WebSocket = (await import("ws")).default;'],
  ["Bun", bun, ""],
]) {
  test(`the README's examples print what they say in ${runtime}`, async (t) => {
    const code = await snippets("js");
    const server = await ownServer(t);
    await server.api("PUT", "/v1/consumers/billing", { subject: "/purchases/**" });
    const token = mintToken({ permissions: { subscribe: ["/**"], publish: ["/**"], consume: ["billing"] } });
    const program = `${prelude}
      const fetchToken = async () => "${token}", draw = () => {}, charge = () => {}, showBadge = () => {};
      const sessionStorage = { getItem: () => null, setItem() {} };
      ${code.replaceAll("https://push.example.com", server.url)}`;
    const { stdout, stderr } = await run(command, [await write("readme.js", program)]);
    assert.deepEqual(stdout.trim().split("\n"), [...code.matchAll(/\/\/ → (.*)/g)].map(([, line]) => line));
    assert.equal(stderr, "");
  });

  test(`a subscriber in ${runtime} outlives a killed server, and exits after close`, async () => {
    const subject = `/restart/${runtime}`;
    const program = `${prelude}
      import { Tidegate } from "@tidegate/client";
      const client = new Tidegate({ url: "${server.url}", token: "${mintToken()}", retryMs: 20 });
      for await (const { data } of client.subscribe("${subject}")) {
        console.log(data);
        if (data === "last") break;
      }
      client.close();`;
    await server.publish(subject, "first");
    const running = run(command, [await write("restart.js", program)]);
    let started = false;
    running.child.stdout.once("data", () => (started = true));
    await until(() => started);
    await server.restart();
    for (const data of ["second", "last"]) await server.publish(subject, data);
    assert.equal((await running).stdout, "first\nsecond\nlast\n");
  });
}

test("a worker whose module is missing says so, and closes", async () => {
  const contents = `
    import { Tidegate } from "@tidegate/client";
    const worker = new Tidegate({ url: "/", onError: (error) => console.log(error.code) }).consume("billing", () => {});
    await worker.close();
    console.log(worker.status.state);`;
  const { outputFiles } = await build({ stdin: { contents, resolveDir: project }, bundle: true, splitting: true, format: "esm", outdir: project, write: false });
  assert.equal((await run(process.execPath, [await write("partial.js", outputFiles[0].text)])).stdout, "load_failed\nclosed\n");
});

test("the README's React example renders on the server", async () => {
  await server.publish("/stocks/NYSE/IBM", { price: 231.5 });
  const program = `${(await snippets("jsx")).replaceAll("https://push.example.com", server.url)}
    import { Tidegate } from "@tidegate/client";
    import { renderToString } from "react-dom/server";
    console.log(renderToString(<Prices client={new Tidegate({ url: "/" })} initial={await loadPrices("${mintToken()}")} />));`;
  const { code } = await transform(program, { loader: "jsx", jsx: "automatic" });
  assert.equal((await run(process.execPath, [await write("prices.js", code)])).stdout, "<p>/stocks/NYSE/IBM: 231.5</p>\n");
});
