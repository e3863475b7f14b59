// Takes the place of the project's `node --test`, whatever started it, and starts it again for each
// file with the same options. Node alone would sort the files, and add those in the command.
'use strict';
const { env, execArgv } = process;

// Options that we set ourselves, that hide results, or that one file cannot satisfy.
const droppedFlags = /^--(watch|watch-preserve-output|test-only|test-update-snapshots|experimental-test-coverage)$/;
const droppedWithValue = /^--(watch-path|test-(reporter|reporter-destination|concurrency|shard|rerun-failures|coverage-[a-z]+)|(experimental-)?test-isolation)(=|$)/;
// A listing ends before it could tear down.
const droppedFromListing = /^--test-global-setup(=|$)/;
const isOurs = (word) => word.endsWith('/node-driver.cjs');

function keptOptions(words) {
  const goesWithValue = (word) => droppedWithValue.test(word) || (env.SHARDGATE_MODE === 'list' && droppedFromListing.test(word));
  const isValue = (index) => index > 0 && goesWithValue(words[index - 1]) && !words[index - 1].includes('=');
  return words.filter((word, index) => !isOurs(word) && !droppedFlags.test(word) && !goesWithValue(word) && !isValue(index));
}

function drive() {
  const { spawnSync } = require('child_process');
  const fs = require('fs');
  const report = require('./js-report.cjs');
  const [major, minor] = process.versions.node.split('.').map(Number);
  if (major < 20 || (major === 20 && minor < 13)) {
    console.error(`shardgate cannot follow the test runner of Node ${process.version}\nhint: use Node 20.13 or later, or runner = "command"`);
    return 2;
  }
  report.version(`node ${process.versions.node}`);

  const options = [
    `--require=${__dirname}/node-probe.cjs`, ...keptOptions(execArgv), '--test-concurrency=1',
    `--test-reporter=${require('url').pathToFileURL(`${__dirname}/node-reporter.cjs`)}`, '--test-reporter-destination=stdout',
  ];
  const inherited = (env.NODE_OPTIONS ?? '').replace(/--require "[^"]*\/node-driver\.cjs" ?/, '');
  const scratch = fs.mkdtempSync(`${env.SHARDGATE_OUT}/node-`);
  const start = (words, state) => spawnSync(process.execPath, [...options, ...words], {
    stdio: 'inherit',
    env: { ...env, NODE_OPTIONS: keptOptions(inherited.split(' ')).join(' '), SHARDGATE_NODE_STATE: `${scratch}/${state}` },
  });
  if (report.mode === 'list') return start(process.argv.slice(1).filter((word) => !isOurs(word)), 'list').status ?? 1;

  for (const [index, file] of report.files.entries()) {
    if (index > 0 && report.mustYield()) break;
    if (!fs.existsSync(report.absolute(file))) continue;
    const began = report.seconds();
    report.emit({ event: 'start', file });
    fs.writeFileSync(`${scratch}/${index}.file`, file);
    // Since version 21 a path is a pattern, in which a backslash escapes nothing.
    const literal = report.absolute(file);
    const path = major < 21 ? literal : literal.replace(/[*?[(]/g, '[$&]').replace(/[{}\\]/g, '?');
    const { status, signal } = start(['--test-reporter=spec', '--test-reporter-destination=stdout', path], index);
    const outcome = fs.existsSync(`${scratch}/${index}.outcome`) && fs.readFileSync(`${scratch}/${index}.outcome`, 'utf8');
    if (!outcome || (outcome === 'passed' && status !== 0)) {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, report.crashGraceMs);
      // The decoder blames the open file, with the end of the log.
      return signal ? 128 + require('os').constants.signals[signal] : status;
    }
    report.emit({ event: 'end', file, seconds: report.seconds() - began });
  }
  report.emit({ event: 'done', yielded: report.mustYield() });
  return 0;
}

// Other processes load this too: npm, or a wrapper such as tsx.
if (execArgv.includes('--test') && require('worker_threads').isMainThread) process.exit(drive());
