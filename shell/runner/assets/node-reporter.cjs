// Turns the results of one file in Node's runner into events.
'use strict';
const fs = require('fs');
const { resolve } = require('path');
const { inspect } = require('util');
const report = require('./js-report.cjs');

const state = process.env.SHARDGATE_NODE_STATE;

// The runner queues every file before the first can end, and the probe ends that one at once.
async function list(source) {
  const paths = [];
  for await (const { type, data } of source) {
    if (type === 'test:enqueue') paths.push(resolve(data.name));
    if (type === 'test:complete') break;
  }
  report.list(paths);
  process.exit(0);
}

/** What the probe has recorded, by each line's first word. */
function probed() {
  const text = fs.existsSync(`${state}.ending`) ? fs.readFileSync(`${state}.ending`, 'utf8') : '';
  return new Map(text.split('\n').map((line) => line.split(' ')).map(([fact, value]) => [fact, Number(value)]));
}

function describe(error) {
  const cause = error?.cause ?? error;
  return typeof cause === 'string' ? cause : inspect(cause);
}

class Turn {
  file = fs.readFileSync(`${state}.file`, 'utf8');
  titles = [];
  // By nesting, whether a test under the current parent has failed.
  failedAt = [];
  results = 0;
  stderr = '';

  fault(reason, message) {
    report.emit({ event: 'fault', file: this.file, reason, message });
  }

  take({ type, data }) {
    const error = data?.details?.error;
    const isFile = data?.nesting === 0 && data.name !== undefined && resolve(data.name) === report.absolute(this.file);
    if (type === 'test:stderr') {
      this.stderr = (this.stderr + data.message).slice(-3000);
    } else if (type === 'test:diagnostic' && /^(Error|Warning): .*asynchronous activity/s.test(data.message)) {
      this.lateError ??= data.message;
    } else if (isFile && error && (type === 'test:complete' || type === 'test:fail')) {
      if (error.failureType === 'hookFailed') this.fault('failed', describe(error));
      else this.death = error;
    } else if (type === 'test:start') {
      this.titles = [...this.titles.slice(0, data.nesting), data.name];
    } else if (!isFile && (type === 'test:pass' || type === 'test:fail')) {
      this.result(data, type === 'test:fail', error);
    }
  }

  result({ name: title, nesting, skip, todo, details }, failed, error) {
    const name = report.testName('', [...this.titles.slice(0, nesting), title]);
    const marked = (mark) => mark !== undefined && mark !== false;
    // A todo may fail. A test that throws after it has called skip() may not.
    const status = marked(todo) ? 'skipped' : failed ? 'failed' : marked(skip) ? 'skipped' : 'passed';
    if (details?.type !== 'suite') {
      this.results++;
      report.emit({ event: 'test', file: this.file, name, status, message: status === 'failed' ? describe(error) : undefined });
      // A test that an old subtest fails at both commits would otherwise be forgiven a new failure of its own.
      if (status === 'failed' && this.failedAt[nesting + 1] && error?.failureType !== 'subtestsFailed') {
        report.emit({ event: 'test', file: this.file, name: `${name} > (itself)`, status, message: describe(error) });
      }
    } else if (status === 'failed' && error?.failureType !== 'subtestsFailed') {
      this.fault('failed', `in ${name}: ${describe(error)}`);
    }
    this.failedAt.length = nesting + 1;
    this.failedAt[nesting] ||= status === 'failed';
  }

  async conclude() {
    const ending = probed();
    const status = this.death?.exitCode ?? ending.get('status');
    if (this.death?.failureType === 'testTimeoutFailure') {
      this.fault('hang', describe(this.death));
    } else if (this.death?.signal || status === undefined) {
      await new Promise((resume) => setTimeout(resume, report.crashGraceMs));
      this.fault('crash', `the process died of ${this.death?.signal ?? 'a signal'}\n${this.stderr}`);
    } else if (ending.has('quit') || (status === 0 && !ending.has('finished'))) {
      this.fault('early-exit', `the file called process.exit(${status}), which can lose results\n${this.stderr}`);
    } else if (!ending.has('finished')) {
      this.fault(this.results === 0 ? 'load-error' : 'crash', this.stderr || `the process exited with status ${status}`);
    } else if (status !== 0 && this.lateError) {
      this.fault('failed', this.lateError);
    } else if (status > 1 || (status !== 0 && !report.failing(this.file))) {
      this.fault('exit-code', `the process exited with status ${status}, which no failed test explains\n${this.stderr}`);
    }
    fs.writeFileSync(`${state}.outcome`, report.failing(this.file) ? 'failed' : 'passed');
  }
}

function isGone(pid) {
  try {
    return pid !== undefined && !process.kill(pid, 0);
  } catch {
    return true;
  }
}

async function run(source) {
  const turn = new Turn();
  // With --test-force-exit the runner would leave before we have seen every result.
  const exit = process.exit.bind(process);
  process.exit = () => {};
  process.prependListener('SIGTERM', () => exit(143)).prependListener('SIGINT', () => exit(130));
  // The runner waits for the end of the file's stdout, which a leaked child can hold open for good.
  let quietSeconds = 0;
  const watch = setInterval(() => {
    if (!isGone(probed().get('pid')) || ++quietSeconds < 3) return;
    clearInterval(watch);
    turn.conclude().then(() => exit(0));
  }, 1000).unref();
  for await (const event of source) {
    quietSeconds = 0;
    turn.take(event);
  }
  clearInterval(watch);
  await turn.conclude();
  setTimeout(exit, 3000).unref();
}

module.exports = async function* reporter(source) {
  await (report.mode === 'list' ? list : run)(source);
};
