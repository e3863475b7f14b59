// Bun has no reporter API, but a plugin sees each test file just before it loads. That is where
// its turn is announced, or where it is swapped for an empty one.
'use strict';
const { writeSync, realpathSync, existsSync } = require('fs');
const report = require('./js-report.cjs');

function refuse(what, hint) {
  writeSync(2, `shardgate cannot follow ${what}\nhint: ${hint}\n`);
  process.exit(2);
}

if (!Bun.semver.satisfies(Bun.version.split('-')[0], '>=1.3.0')) {
  refuse(`the test runner of Bun ${Bun.version}`, 'use Bun 1.3 or later, or runner = "command"');
}
// The adapter takes these out of the command, but cannot reach into a script of package.json.
const hiding = /\bbun test\b[^;&|]*?\s(-u|--update-snapshots|--watch|--only|--changed|--shard)(?![\w-])/.exec(process.env.npm_lifecycle_script);
if (hiding) refuse(`a script that gives Bun ${hiding[1]}, which hides failures`, 'write `bun test` itself in the suite\'s command');
report.version(`bun ${Bun.version}`);

require('./bun-unfocus.cjs');
report.note('entered', report.local(process.cwd()));

const names = new Map();
for (const file of report.files.filter((each) => existsSync(report.absolute(each)))) {
  names.set(realpathSync(report.absolute(file)), file);
}
for (const file of report.files) names.set(report.absolute(file), file);

// Bun's own times leave out loading and hooks.
let timed;
function stopClock() {
  if (timed) report.emit({ event: 'plan', file: timed.file, seconds: report.seconds() - timed.began });
  timed = undefined;
}
require('bun:test').afterAll(stopClock);

function admit(path) {
  stopClock();
  if (report.mode === 'list') report.list([path]);
  const file = names.get(path);
  if (file === undefined || (file !== report.files[0] && report.mustYield())) {
    writeSync(2, `shardgate: passing over ${report.local(path)}\n`);
    return false;
  }
  report.progress(`start ${file}`);
  writeSync(2, `shardgate: starting ${file}\n`);
  timed = { file, began: report.seconds() };
  return true;
}

let current;
let admitted;
Bun.plugin({
  name: 'shardgate',
  setup(build) {
    build.onResolve({ filter: /^\// }, ({ path }) => {
      if (path !== Bun.main) return undefined;
      if (path !== current) [current, admitted] = [path, admit(path)];
      return admitted ? undefined : { path, namespace: 'shardgate' };
    });
    build.onLoad({ filter: /./, namespace: 'shardgate' }, () => ({ contents: 'export {}', loader: 'js' }));
  },
});
