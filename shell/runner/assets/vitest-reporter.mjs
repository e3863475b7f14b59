// Turns Vitest's results into events. It reads the runner's tasks, which versions 1 to 5 share.
import { createRequire } from 'node:module';

const require = createRequire(`${process.env.SHARDGATE_ASSETS}/`);
const report = require('./js-report.cjs');
const { takeOver, ownManifest, pathOf, projectOf } = require('./vitest-control.cjs');
const { keepTscCache } = require('./vitest-tsc-cache.cjs');
const { checksTypes, placeTypeErrors } = require('./vitest-types.cjs');

const ownLoadSeconds = 0.1;
const statuses = { pass: 'passed', fail: 'failed', skip: 'skipped', todo: 'skipped' };
const statusOf = (task) => statuses[task.result?.state] ?? statuses[task.mode];
const keyOf = (task) => `${task.id}\0${task.filepath}`;

function describe(errors = []) {
  return errors.map((error) => {
    const { name, message = String(error), stack = '', diff, cause, id, frame } = error ?? {};
    const head = String(stack).includes(message) ? stack : `${name ?? 'Error'}: ${message}\n${stack}`;
    return [head, diff, id, frame, cause?.message].filter(Boolean).join('\n');
  }).join('\n');
}

/** Sends a suite's tests, and returns the errors of its hooks and how many tests have no result. */
function walk(suite, titles, send) {
  const found = { errors: statusOf(suite) === 'failed' ? [...(suite.result.errors ?? [])] : [], unfinished: 0 };
  for (const task of suite.tasks) {
    const path = [...titles, task.name];
    if (task.type === 'suite') {
      const inner = walk(task, path, send);
      found.errors.push(...inner.errors);
      found.unfinished += inner.unfinished;
    } else if (statusOf(task)) {
      send(path, { status: statusOf(task), message: describe(task.result?.errors), retried: task.result?.retryCount > 0 });
    } else {
      found.unfinished++;
    }
  }
  return found;
}

const sendTests = (task, send) => walk(task, [], (titles, result) => {
  send({ event: 'test', file: report.local(task.filepath), name: report.testName(task.projectName, titles), ...result });
});

export default class {
  // The turns that have started and not ended, by project and path.
  open = new Map();
  started = new Set();
  blamed = new Set();

  onInit(vitest) {
    this.vitest = vitest;
    takeOver(vitest, (specs, all) => {
      placeTypeErrors(vitest, specs, all);
      if (specs.some(checksTypes)) keepTscCache(ownManifest());
      this.sharing = new Set(specs.filter((spec) => projectOf(spec).config.isolate === false).map(pathOf));
      // Before version 3 nothing tells of a file until it has loaded, but a lone file can be none other.
      if (specs.length === 1) this.only = pathOf(specs[0]);
    });
    const setUp = vitest.initializeGlobalSetup;
    vitest.initializeGlobalSetup = async (...args) => {
      report.emit({ event: 'setup' });
      try {
        await setUp.apply(vitest, args);
      } catch (error) {
        report.emit({ event: 'fault', message: describe([error]) });
        throw error;
      }
      report.emit({ event: 'ready' });
      if (this.only) report.emit({ event: 'load', file: report.local(this.only) });
    };
    process.on('exit', () => {
      for (const turn of this.open.values()) {
        if (statusOf(this.taskOf(turn))) this.close(false);
        else sendTests(this.taskOf(turn), report.draft);
      }
    });
  }

  taskOf({ task }) {
    return this.vitest.state.idMap.get(task.id) ?? task;
  }

  onTestModuleQueued(module) {
    this.start(module.task);
  }

  onTestModuleEnd({ task }) {
    const turn = this.open.get(keyOf(task));
    if (turn) turn.ended = report.seconds();
  }

  onCollected(tasks = []) {
    for (const task of tasks) this.start(task);
  }

  start(task) {
    const key = keyOf(task);
    if (this.started.has(key) || !report.wants(task.filepath)) return;
    this.started.add(key);
    // A file is closed only now, since an unhandled error can arrive after its last test's result.
    this.close(false);
    this.open.set(key, { task, began: this.ended ?? report.seconds() });
    report.emit({ event: 'start', file: report.local(task.filepath) });
  }

  close(all) {
    this.ended = undefined;
    const errors = this.vitest.state.getUnhandledErrors();
    const death = errors.find((error) => !this.blamed.has(error) && /worker (exited|forks emitted|threads emitted)/i.test(describe([error])));
    for (const [key, turn] of this.open) {
      const task = this.taskOf(turn);
      const finished = statusOf(task) !== undefined;
      // Type tests are all open at once, in no worker.
      if (!finished && !all && (!death || task.meta?.typecheck)) continue;
      const file = report.local(task.filepath);
      const fault = (reason, message) => report.emit({ event: 'fault', file, reason, message });
      const found = sendTests(task, report.emit);
      if (!finished) {
        this.blamed.add(death);
        fault('crash', `Vitest's worker died in this file\n${describe(death ? [death] : errors)}`);
      } else if (found.errors.length > 0) {
        fault(task.tasks.length === 0 ? 'load-error' : 'failed', describe(found.errors));
      } else if (found.unfinished > 0) {
        fault('early-exit', `the file ended with no result for ${found.unfinished} of its tests`);
      } else if (statusOf(task) === 'failed' && !report.failing(file)) {
        fault('failed', 'Vitest failed the file and gave no reason');
      }
      this.blame(errors.filter((error) => [task.filepath, task.name].includes(error?.VITEST_TEST_PATH)), task.filepath);
      this.ended = turn.ended ?? report.seconds();
      report.emit({ event: 'end', file, seconds: Math.max(0.001, this.ownSeconds(task, turn)) });
      this.open.delete(key);
    }
  }

  // What any shard pays is no file's time: the type checker, and the first import of what the files share.
  // Without isolation, any file may be the first to import it.
  ownSeconds(task, turn) {
    if (task.meta?.typecheck) return 0;
    const testing = (task.result?.duration ?? 0) / 1000;
    const loadsShared = !this.warm || this.sharing.has(task.filepath);
    this.warm = true;
    return Math.min(this.ended - turn.began, loadsShared ? testing + ownLoadSeconds : Infinity);
  }

  // An error's own path is relative to its project before version 3.
  blame(errors, known) {
    for (const error of errors.filter((each) => !this.blamed.has(each))) {
      this.blamed.add(error);
      const path = known ?? error?.VITEST_TEST_PATH;
      const file = report.wants(path) ? report.local(path) : undefined;
      report.emit({ event: 'fault', file, message: `unhandled error: ${describe([error])}` });
    }
  }

  async onTestRunEnd() {
    if (this.over || report.mode !== 'run') return;
    this.over = true;
    if (this.vitest.state.getUnhandledErrors().length > 0) await new Promise((resume) => setTimeout(resume, report.crashGraceMs));
    this.close(true);
    this.blame(this.vitest.state.getUnhandledErrors());
    report.emit({ event: 'done' });
  }

  onFinished() {
    return this.onTestRunEnd();
  }
}
