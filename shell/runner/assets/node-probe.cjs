// Loaded into a test file's own process, to record how it ends: Node's runner takes a
// process.exit(0) in mid-file for a pass.
'use strict';
const state = process.env.SHARDGATE_NODE_STATE;

if (state && process.env.NODE_TEST_CONTEXT && require('worker_threads').isMainThread) {
  if (process.env.SHARDGATE_MODE === 'list') process.exit(0);
  // Whatever the test starts is none of our business.
  delete process.env.SHARDGATE_NODE_STATE;
  process.execArgv = process.execArgv.filter((word) => !word.endsWith('/node-probe.cjs'));

  const { openSync, writeSync } = require('fs');
  const descriptor = openSync(`${state}.ending`, 'a');
  const record = (fact) => writeSync(descriptor, `${fact}\n`);
  const calledByRunner = () => /node:internal\/test_runner/.test(String(new Error().stack).split('\n')[3]);
  record(`pid ${process.pid}`);
  process.on('beforeExit', () => record('finished'));
  process.on('exit', (code) => record(`status ${process.exitCode ?? code}`));
  const { exit, stdout } = process;
  process.exit = function (...status) {
    record(calledByRunner() ? 'finished' : 'quit');
    return exit.apply(this, status);
  };

  // Results travel over stdout, so the runner gets a write that tests cannot replace.
  const { prototype } = require('stream').Readable;
  const { pipe } = prototype;
  const unpatched = Object.create(stdout, { write: { value: stdout.write.bind(stdout) } });
  prototype.pipe = function (destination, ...rest) {
    if (destination !== stdout || !calledByRunner()) return pipe.call(this, destination, ...rest);
    prototype.pipe = pipe;
    return pipe.call(this, unpatched, { end: false });
  };
}
