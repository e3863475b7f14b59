// Makes a running Vitest take exactly our files, in our order, one at a time, and hide nothing.
'use strict';
const { existsSync, readFileSync, realpathSync } = require('fs');
const report = require('./js-report.cjs');

// A specification is an object since version 2.1, and [project, path] before.
const pathOf = (spec) => spec.moduleId ?? spec[1];
const projectOf = (spec) => spec[0] ?? spec.project;

const ownManifest = () => require('module').createRequire(realpathSync(process.argv[1])).resolve('vitest/package.json');

function override(config) {
  Object.assign(config, {
    watch: false, bail: 0, allowOnly: false, dangerouslyIgnoreUnhandledErrors: false, changed: false, related: undefined, shard: undefined,
    fileParallelism: false, maxWorkers: 1, minWorkers: 1,
  });
  for (const pool of Object.values(config.poolOptions ?? {})) {
    if (pool) Object.assign(pool, { maxThreads: 1, minThreads: 1, maxForks: 1, minForks: 1 });
  }
  if (config.coverage) config.coverage.enabled = false;
  if (config.snapshotOptions) config.snapshotOptions.updateSnapshot = 'none';
}

const mayFocus = (path) => /\.\s*only\b|\bonly\s*:/.test(readFileSync(path, 'utf8'));

// Only where it may be needed, since another setup file costs every test file some time.
function unfocus(specs) {
  const setup = realpathSync(`${__dirname}/vitest-unfocus.mjs`);
  for (const project of new Set(specs.filter((spec) => mayFocus(pathOf(spec))).map(projectOf))) {
    if (project.config.browser?.enabled) continue;
    project.config.setupFiles = [setup, ...project.config.setupFiles];
    (project.vite ?? project.server).config.server.fs.allow.push(setup);
  }
}

// Vite sees no require(), so one test that imports such a file says nothing of the others.
const isCommonJS = (path) => existsSync(path) && /\bmodule\.exports\b|\bexports(\.\w+ *=|[[,])/.test(readFileSync(path, 'utf8'));

// What a project's setup imports reaches all of its tests, which Vitest's own search overlooks.
function listRelated(vitest, specs, search) {
  const projects = [...new Set(specs.map(projectOf))];
  const setups = projects.flatMap((project) => [project.config.setupFiles, project.config.globalSetup, vitest.config.globalSetup]
    .flat().filter(Boolean).map((moduleId) => Object.assign([project, moduleId], { moduleId, project: vitest.specifications ? project : { workspaceProject: project }, setup: true })));
  const configs = new Set([vitest, ...projects].flatMap((owner) => (owner.vite ?? owner.server).config.configFileDependencies));
  return report.listRelated(async (changed) => {
    vitest.config.related = [changed];
    const reached = await search([...specs, ...setups]);
    return (configs.has(changed) || isCommonJS(changed) || reached.some((spec) => spec.setup) ? specs : reached).map(pathOf);
  });
}

/** Call it before Vitest looks for files. chosen is told which will run, and of which. */
function takeOver(vitest, chosen) {
  const version = vitest.version ?? require(ownManifest()).version;
  report.version(`vitest ${version}`);
  const finder = vitest.specifications ?? vitest;
  if (typeof finder.filterTestsBySource !== 'function') {
    throw new Error(`shardgate cannot choose the files of Vitest ${version}\nhint: use Vitest 1 to 5, or runner = "command"`);
  }
  for (const { config } of [vitest, ...vitest.projects]) override(config);
  for (const field of ['coverageProvider', '_coverageProvider']) Reflect.set(vitest, field, null);

  const search = finder.filterTestsBySource.bind(finder);
  finder.filterTestsBySource = async (specs) => {
    if (report.mode === 'run') {
      const selected = report.select(specs, pathOf);
      unfocus(selected);
      chosen(selected, specs);
      return selected;
    }
    await (report.mode === 'list' ? report.list(specs.map(pathOf)) : listRelated(vitest, specs, search));
    return process.exit(0);
  };
  vitest.config.sequence.sequencer = class {
    sort(specs) {
      // Vitest has a file's projects in the order in which their searches happened to end.
      const place = (spec) => vitest.projects.indexOf(projectOf(spec));
      return report.inOrder([...specs].sort((a, b) => place(a) - place(b)), pathOf);
    }
  };
}

module.exports = { takeOver, ownManifest, pathOf, projectOf };
