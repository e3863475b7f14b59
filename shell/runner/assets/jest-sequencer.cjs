// Picks and orders Jest's files, and makes it run them one by one in this process.
'use strict';
const report = require('./js-report.cjs');

const pathOf = (test) => test.path;
const loaded = (name) => Object.values(require.cache).find((module) => module.exports && Object.keys(module.exports).includes(name))?.exports[name];

// Tests that parse process.argv find it empty in Jest's workers, and never find our options in it.
function hideArguments() {
  const inBand = process.argv.includes('-i') || process.argv.includes('--runInBand');
  process.argv = process.argv.slice(0, inBand ? ownArguments : 2);
}
const ownArguments = process.argv.lastIndexOf('--ci');

// --runInBand would do, but Jest refuses it beside a --maxWorkers in the project's command.
function serialize(runnerPath) {
  let prototype;
  try {
    const runner = require(runnerPath);
    ({ prototype } = runner.default ?? runner);
  } catch {
    return; // A project's own runner may need Jest's transforms, and then keeps its own schedule.
  }
  const { runTests } = prototype;
  prototype.runTests = async function (tests, ...rest) {
    hideArguments();
    rest.push({ ...rest.pop(), serial: true });
    for (const [index, test] of tests.entries()) {
      if (index > 0 && test.path !== tests[index - 1].path && report.mustYield()) return;
      await runTests.call(this, [test], ...rest);
    }
  };
}

// What a project's setup imports reaches all of its tests, which Jest's own search overlooks.
function relatedIn(context, tests) {
  const { setupFiles, setupFilesAfterEnv, globalSetup, globalTeardown, testEnvironment, resolver, snapshotSerializers, transform } = context.config;
  // So does what its config has loaded into this process.
  const shared = new Set([...setupFiles, ...setupFilesAfterEnv, globalSetup, globalTeardown, testEnvironment, resolver, ...snapshotSerializers,
    ...transform.map(([, path]) => path), ...Object.keys(require.cache).filter((path) => !path.includes('/node_modules/'))]);
  const isShared = (path) => shared.has(path) || /\/(jest|babel)\.config\.[^/]*$/.test(path);
  const own = new Set(tests.filter((test) => test.context === context).map(pathOf));
  const search = new (loaded('SearchSource'))(context);
  search.isTestFilePath = (path) => own.has(path) || isShared(path);
  return async (changed) => {
    const reached = (await search.findRelatedTests(new Set([changed]), false)).tests.map(pathOf);
    return [changed, ...reached].some(isShared) ? [...own] : reached;
  };
}

const contextsOf = (tests) => [...new Set(tests.map((test) => test.context))];

module.exports = class {
  async sort(tests) {
    report.version(`jest ${loaded('getVersion')?.() ?? ''}`);
    if (report.mode === 'list') {
      report.list(tests.map(pathOf));
      return [];
    }
    if (report.mode === 'related') {
      const searches = contextsOf(tests).map((context) => relatedIn(context, tests));
      await report.listRelated(async (changed) => (await Promise.all(searches.map((search) => search(changed)))).flat());
      return [];
    }
    const chosen = report.select(tests, pathOf);
    const contexts = contextsOf(chosen);
    for (const context of contexts) {
      const setupFilesAfterEnv = [require.resolve('./jest-unfocus.cjs'), ...context.config.setupFilesAfterEnv];
      context.config = Object.freeze({ ...context.config, setupFilesAfterEnv });
    }
    new Set(contexts.map((context) => context.config.runner)).forEach(serialize);
    if (contexts.length > 0) report.emit({ event: 'setup' });
    return chosen;
  }

  // A --shard in the project's command would hide the other files.
  shard(tests) {
    return tests;
  }

  cacheResults() {}
};
